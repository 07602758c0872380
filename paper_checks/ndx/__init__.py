"""Aydın, De Vos and Bertrand, *Resurfacing the Instance-only Dependent Label Noise Model*."""
