"""The one prover. `decide.decide` is its entry, and docs/worlds.md says what it must trust."""
