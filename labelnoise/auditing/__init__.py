"""Questions about a loss, each answered by a proof, by a witness, or not at all."""
