"""Feng et al., *Deconstructing the Failure of Ideal Noise Correction* (CVPR 2026)."""
