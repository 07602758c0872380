"""What is true: transition matrices, worlds, closed forms, metrics and proofs."""
