"""A covariance's eigenvalues and eigenvectors, and how many of them stand above the noise."""

from typing import NamedTuple

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.types import ComplexArray, IntArray, RealArray

# Eigenvalues below this share of the mean, 100 dB down, are lost in the cost's rounding.
LEAST_LEVEL = 1e-10
# The largest of m noise eigenvalues gains 2 m nats, give or take a few times the cube root of m.
# At the first margin about one noise capture in five passes, and at the second one in 300.
POSSIBLE, CLEAR = -1.5, 2.5
# Sensors' noise powers differ, by this variance: 0.3 dB, as their gains do.
NOISE_VARIANCE = 0.005


class Subspace(NamedTuple):
    """Covariances ``(B, M, M)`` with their ``levels``, largest first, and ``vectors`` as rows.

    ``rank`` counts the levels that may be signal, at least 1, and ``clear_rank`` those that are.
    """

    covariance: ComplexArray
    levels: RealArray
    vectors: ComplexArray
    rank: IntArray
    clear_rank: IntArray

    def take(self, items: np.ndarray) -> "Subspace":
        """Part of the batch."""
        return Subspace(*(part[items] for part in self))  # type: ignore[arg-type]

    def noise(self, rank: IntArray) -> RealArray:
        """The mean of the levels past ``rank``, ``(B, 1)``."""
        past = np.arange(self.levels.shape[1]) >= rank[:, None]
        return (self.levels * past).sum(axis=1, keepdims=True) / past.sum(axis=1, keepdims=True)


def information(levels: RealArray, noise: RealArray, n_snapshots: int) -> RealArray:
    r"""How sharply the data fixes an eigenvector: :math:`N (l - \sigma^2)^2 / (l \sigma^2)`."""
    return n_snapshots * np.maximum(levels - noise, 0) ** 2 / (levels * noise)


def decompose(covariance: ComplexArray, n_snapshots: int, most: int) -> Subspace:
    """The subspace of covariances of unit mean power, for a search of up to ``most`` sources."""
    levels, vectors = np.linalg.eigh(covariance)
    # A negative eigenvalue shows how coarsely the matrix was rounded.
    floor = np.maximum(LEAST_LEVEL, -10 * levels[:, :1])
    covariance = covariance + (vectors * np.maximum(floor - levels, 0)[:, None]) @ hermitian(
        vectors
    )
    levels, n_sensors = np.maximum(levels, floor)[:, ::-1], levels.shape[1]
    rank = np.clip(_rank(levels, n_snapshots, POSSIBLE), 1, most)
    if n_snapshots <= most:  # every level may be signal, with none left to show the noise
        rank[:] = n_snapshots
    trusted = n_snapshots / (1 + n_snapshots * NOISE_VARIANCE / n_sensors)
    clear_rank = _rank(levels, n_snapshots if n_snapshots <= n_sensors else trusted, CLEAR)
    return Subspace(covariance, levels, vectors.swapaxes(1, 2)[:, ::-1], rank, clear_rank)


def _rank(levels: RealArray, n_snapshots: float, margin: float) -> IntArray:
    """The last level whose likelihood gain, as signal, is beyond that of noise's largest."""
    size, length = sorted((levels.shape[1], n_snapshots))
    levels = levels[:, : round(size)]
    left = np.arange(levels.shape[1], 0, -1)
    pooled = left * np.log(np.cumsum(levels[:, ::-1], axis=1)[:, ::-1] / left)
    index = np.arange(levels.shape[1] - 1)
    gain = (length - index) * (pooled[:, :-1] - np.log(levels[:, :-1]) - pooled[:, 1:])
    passed = gain > 2 * left[:-1] + margin * np.cbrt(left[:-1])
    return (passed * (index + 1)).max(axis=1, initial=0)
