"""Other people's formats. Each module turns one into the tables that `build_network` takes."""
