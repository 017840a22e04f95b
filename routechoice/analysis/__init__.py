"""Questions put to fitted models."""
