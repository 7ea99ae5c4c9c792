"""The classical estimators, called like ``locate``. Explained in the chapter "Baselines"."""
