"""GMNS, the General Modeling Network Specification."""
