"""The questions that an audit asks, a few related ones to a file."""
