"""Estimators built on the stochastic likelihood."""
