"""The derivations of the NDX paper, step by step."""
