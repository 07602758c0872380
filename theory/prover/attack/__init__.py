"""Computes a statement as it was written, with no code from the kernel or the search."""
