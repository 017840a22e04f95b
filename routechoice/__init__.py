"""Learn how drivers choose routes."""
