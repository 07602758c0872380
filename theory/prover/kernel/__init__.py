"""What a proof must trust: the terms, their translation from sympy, and the rules."""
