"""The ops, one file to a family, each with its gradient rule beside it."""
