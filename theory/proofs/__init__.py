"""Derivations that sympy and z3 check step by step."""
