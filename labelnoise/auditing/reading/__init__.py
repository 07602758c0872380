"""A loss as an audit reads it: in floats, in symbols, and traced from a torch function."""
