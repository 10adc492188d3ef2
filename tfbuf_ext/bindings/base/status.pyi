"""The one place where a TF_Status becomes an exception. It has no Python names."""
