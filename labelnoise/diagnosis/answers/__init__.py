"""What follows from an estimate of the noise: a module for each question, and the words."""
