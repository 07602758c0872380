"""What a user's own labels say: how noisy they are, and what to do about it."""
