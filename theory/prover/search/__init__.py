"""Heuristics. They only propose: the kernel checks a proof, and the evaluator a witness."""
