"""Maximum likelihood and its standard errors, for any model that is a `Likelihood`."""
