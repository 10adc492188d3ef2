"""Where imported memory came from. It has no Python names."""
