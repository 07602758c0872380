"""Plots and HTML reports, drawn from stored results only."""
