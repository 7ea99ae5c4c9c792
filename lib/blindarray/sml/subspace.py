"""A covariance's eigenvalues and eigenvectors, and how many of them stand above the noise."""

from typing import NamedTuple

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.types import ComplexArray, IntArray, RealArray

# Eigenvalues below this share of the mean, 100 dB down, are lost in the cost's rounding.
LEAST_LEVEL = 1e-10
# The largest of m noise eigenvalues gains 2 m nats, give or take a few times the cube root of m.
# These multiples mark a level as possibly, clearly and certainly signal.
MARGINS = np.array([-1.5, 2.5, 8.0])
# Sensors' noise powers differ, by this variance: 0.3 dB, as their gains do.
NOISE_VARIANCE = 0.005
EQUALISING_ROUNDS = 12


class Subspace(NamedTuple):
    """Covariances ``(B, M, M)`` with their ``levels``, largest first, and ``vectors`` as rows.

    ``rank`` counts the levels that may be signal, and is at least 1; the other two are stricter.
    """

    covariance: ComplexArray
    levels: RealArray
    vectors: ComplexArray
    rank: IntArray
    clear_rank: IntArray
    certain_rank: IntArray
    n_snapshots: int

    def take(self, items: np.ndarray) -> "Subspace":
        """Part of the batch."""
        return Subspace._make([*(np.asarray(part)[items] for part in self[:-1]), self.n_snapshots])

    def noise(self, rank: IntArray) -> RealArray:
        """The mean of the levels past ``rank``, ``(B, 1)``."""
        past = np.arange(self.levels.shape[1]) >= rank[:, None]
        return (self.levels * past).sum(axis=1, keepdims=True) / past.sum(axis=1, keepdims=True)


def information(levels: RealArray, noise: RealArray, n_snapshots: int) -> RealArray:
    r"""How sharply the data fixes an eigenvector: :math:`N (l - \sigma^2)^2 / (l \sigma^2)`."""
    return n_snapshots * np.maximum(levels - noise, 0) ** 2 / (levels * noise)


def equalise_noise(subspace: Subspace) -> ComplexArray:
    """The covariances, rescaled where need be so that all sensors have the same noise power.

    A very long capture shows unequal noise so clearly that it would pass for faint sources. Each
    sensor's noise is what the clear signals leave of its power, found by alternating the two.
    """
    n_sensors, rank = subspace.levels.shape[1], subspace.clear_rank
    signal, scaled = np.arange(n_sensors)[::-1] < rank[:, None], subspace.covariance
    for _ in range(EQUALISING_ROUNDS):
        levels, vectors = np.linalg.eigh(scaled)
        floor = np.mean(levels, axis=1, where=~signal, keepdims=True)
        noise = (np.abs(vectors) ** 2 * np.where(signal, floor, levels)[:, None]).sum(axis=2)
        size = np.sqrt(noise / noise.mean(axis=1, keepdims=True))
        scaled = scaled / (size[:, :, None] * size[:, None])
    change = (scaled.diagonal(0, 1, 2) / subspace.covariance.diagonal(0, 1, 2)).real
    # With too many signals for the sensors, noise and signal cannot be told apart.
    unequal = (change.var(axis=1) > 20 / subspace.n_snapshots) & (
        (n_sensors - rank) ** 2 > 2 * n_sensors
    )
    return np.where(unequal[:, None, None], scaled, subspace.covariance)


def decompose(covariance: ComplexArray, n_snapshots: int, most: int) -> Subspace:
    """The subspace of covariances of unit mean power, for a search of up to ``most`` sources."""
    levels, vectors = np.linalg.eigh(covariance)
    # A negative eigenvalue shows how coarsely the matrix was rounded.
    floor = np.maximum(LEAST_LEVEL, -10 * levels[:, :1])
    covariance = covariance + (vectors * np.maximum(floor - levels, 0)[:, None]) @ hermitian(
        vectors
    )
    levels, n_sensors = np.maximum(levels, floor)[:, ::-1], levels.shape[1]
    trusted = n_snapshots / (
        1 + (n_snapshots > n_sensors) * n_snapshots * NOISE_VARIANCE / n_sensors
    )
    rank, clear, certain = _ranks(levels, np.array([n_snapshots, trusted, trusted]))
    if n_snapshots <= most:  # every level may be signal, with none left to show the noise
        rank[:] = n_snapshots
    rows = vectors.swapaxes(1, 2)[:, ::-1]
    return Subspace(covariance, levels, rows, np.clip(rank, 1, most), clear, certain, n_snapshots)


def _ranks(levels: RealArray, n_snapshots: RealArray) -> IntArray:
    """For each margin, the last level that gains more likelihood as signal than noise would."""
    length = np.maximum(n_snapshots, levels.shape[1])[:, None, None]
    levels = levels[:, : int(n_snapshots[0])]
    left, index = np.arange(levels.shape[1], 0, -1), np.arange(levels.shape[1] - 1)
    pooled = left * np.log(np.cumsum(levels[:, ::-1], axis=1)[:, ::-1] / left)
    gain = (length - index) * (pooled[:, :-1] - np.log(levels[:, :-1]) - pooled[:, 1:])
    passed = gain > 2 * left[:-1] + MARGINS[:, None, None] * np.cbrt(left[:-1])
    ranks = (passed * (index + 1)).max(axis=2, initial=0)
    # The lenient margin is passed by chance too often to count anything but an unbroken run.
    ranks[0] = np.cumprod(passed[0] | (index < ranks[1, :, None]), axis=1).sum(axis=1)
    return ranks
