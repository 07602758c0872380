"""Users' files as data frames, and the reading of their cells, columns and labels."""
