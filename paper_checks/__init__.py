"""The papers' claims, each with the checks that decide it."""
