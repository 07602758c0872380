"""Sparse matrices, for learners that take dense columns."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_array

from labelnoise.core.arrays import Array

MAX_DENSE_COLUMNS = 500
"""A sparse matrix up to this width is simply made dense, and gives what its array would."""


def is_wide(X: Any) -> bool:
    return sparse.issparse(X) and X.ndim == 2 and X.shape[1] > MAX_DENSE_COLUMNS


def as_sparse(X: Any) -> sparse.csr_array:
    checked = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
    return sparse.csr_array(checked)


class LeadingComponents:
    """A wide sparse matrix's truncated SVD, scaled so that the mean variance is 1.

    Columns that pass ±1 are first scaled down to that, so that counts do not drown out flags.
    """

    def __init__(self, matrix: sparse.csr_array, count: int) -> None:
        self.scales = 1 / np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1)
        scaled = matrix * self.scales
        self.scales /= np.sqrt(np.square(scaled.data).sum() / matrix.shape[0]) or 1
        # Columns without an entry, as hashing leaves many, would only take memory.
        self.used = np.unique(matrix.indices) if matrix.nnz else np.zeros(1, dtype=int)
        scaled = self.scaled(matrix)
        count = min(count, *scaled.shape)
        directions = randomized_svd(scaled, count, n_iter=3, random_state=0)[2].T
        projected = scaled @ directions
        spread = np.sqrt(projected.var(axis=0).mean()) or 1
        self.directions = (directions / spread).astype(np.float32)
        self.centre = projected.mean(axis=0) / spread

    @property
    def width(self) -> int:
        return len(self.centre)

    def scaled(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Still sparse, with rows of about unit length."""
        return sparse.csr_array(matrix[:, self.used] * self.scales[self.used])

    def __call__(self, matrix: sparse.csr_array) -> Array:
        return self.scaled(matrix) @ self.directions - self.centre
