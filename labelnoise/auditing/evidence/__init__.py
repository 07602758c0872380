"""Ways to find a proof or a witness, which several questions share."""
