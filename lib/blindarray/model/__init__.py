"""The physics and statistics that every direction estimator shares."""
