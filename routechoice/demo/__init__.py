"""A simulated town and simulated trips, to try the package without any data."""
