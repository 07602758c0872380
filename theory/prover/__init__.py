"""The one prover. `decide.decide` is its entry, and docs/claims.md says what it must trust."""
