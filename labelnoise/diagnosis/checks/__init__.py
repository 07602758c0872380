"""The sample that a person checks: drawing it, reading it back, and what it settles."""
