"""The derivations of the paper on forward correction, step by step."""
