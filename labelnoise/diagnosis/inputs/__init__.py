"""From a table to what a diagnosis works on: features, probabilities, votes or a matrix."""
