"""What chance gives: sampling, noise, fits to drawn labels, and intervals."""
