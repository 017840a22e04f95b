"""Results to look at: static maps, and a report in one HTML file."""
