"""Route choice on a road network: a specification, its likelihood, and the fitted model."""
