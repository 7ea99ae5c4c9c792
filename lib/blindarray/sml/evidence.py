"""How well the data supports a set of directions: minus the log of its Bayesian evidence.

The cost is the best likelihood, plus an Occam term for each parameter that had to be tuned to reach
it. It is derived in the chapter "Where the error comes from".
"""

import math
from typing import NamedTuple

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.types import ComplexArray, IntArray, RealArray
from blindarray.sml.sky import Sky
from blindarray.sml.subspace import LEAST_LEVEL, Subspace, information

# Prior log odds against each further source. Noise alone then shows one under 1% of the time.
SOURCE_COST = 3.0
# A sensor's response may be off by a relative error of one of these variances.
ERRORS = 0.008 * 2.0 ** np.arange(-9, 8)
# Up to this variance, 4 degrees and 0.5 dB, the array is ordinary. Past it the model does not fit.
ORDINARY_ERROR = 0.008
# Prior log odds, against a perfect array, of each of those variances.
ERROR_COST = np.where(ERRORS <= ORDINARY_ERROR, 3.0, 13.0)


class Support(NamedTuple):
    """The ``cost`` in nats, under the likeliest ``rank`` of the sources and sensor ``error``."""

    cost: RealArray
    rank: IntArray
    error: RealArray


def inflation(strength: RealArray, error: RealArray, n_sensors: int) -> RealArray:
    """By how much sensor errors multiply the variance of an eigenvector of this information."""
    return 1 + error * strength / n_sensors


def is_determined(k: int, rank: IntArray | int, n_sensors: int, n_angles: int) -> np.ndarray:
    """Whether signals of this rank leave more equations than k sources have unknowns."""
    return np.asarray((rank == k) | (k * (2 * rank + n_angles) < 2 * rank * n_sensors))


def _occam(strength: RealArray, rank: IntArray, k: int, n_snapshots: int, sky: Sky) -> RealArray:
    """The log of the prior's volume over the posterior's, for ``strength`` ``(..., k)``."""
    signal = np.arange(k) < rank[..., None]
    # Sources beyond the rank are coherent with others, and share the strongest signal.
    per_source = np.where(signal, strength, strength[..., :1] / k)
    angles = np.log1p(sky.size * (sky.slope**2 * per_source / np.pi) ** (sky.n_angles / 2))
    mixing = (k - rank[..., None]) * signal * np.log1p(strength / k)
    powers = rank**2 / 2 * math.log1p(n_snapshots / 4)
    return (angles + mixing).sum(axis=-1) + powers + k * SOURCE_COST - math.lgamma(k + 1)


def _profile(levels: RealArray, total: RealArray, n_sensors: int) -> tuple[RealArray, RealArray]:
    """Cost per snapshot and noise power ``(B, k)``, if the first 1, 2, ... k levels are signal."""
    left = n_sensors - 1 - np.arange(levels.shape[1])
    noise = np.maximum((total[:, None] - np.cumsum(levels, axis=1)) / left, LEAST_LEVEL)
    return np.cumsum(np.log(levels), axis=1) + left * np.log(noise), noise


def noise_alone(subspace: Subspace, n_snapshots: int) -> Support:
    """The support for no source at all."""
    cost = n_snapshots * subspace.levels.shape[1] * np.log(subspace.levels.mean(axis=1))
    return Support(cost, np.zeros(len(cost), int), np.zeros(len(cost)))


def weigh(subspace: Subspace, basis: ComplexArray, n_snapshots: int, sky: Sky) -> Support:
    """The support for the k sources whose steering vectors span ``basis``, ``(B, M, k)``."""
    n_sensors, k = basis.shape[1:]
    items, ranks = np.arange(len(basis)), np.arange(1, k + 1)
    total = subspace.levels.sum(axis=1)

    # A perfect array: the exact likelihood, for each rank of the source covariance.
    levels = np.linalg.eigvalsh(hermitian(basis) @ subspace.covariance @ basis)[:, ::-1]
    levels = np.maximum(levels, LEAST_LEVEL)
    likelihood, noise = _profile(levels, total, n_sensors)
    strength = information(levels[:, None], noise[..., None], n_snapshots)
    perfect = n_snapshots * likelihood + _occam(strength, ranks, k, n_snapshots, sky)
    perfect[(levels <= noise) | ~is_determined(k, ranks, n_sensors, sky.n_angles)] = np.inf

    # An imperfect one: the signal eigenvectors may stray from the span, at a price for each error.
    rank, levels = np.clip(subspace.clear_rank, 1, k), subspace.levels[:, :k]
    likelihood, noise = (x[items, rank - 1, None] for x in _profile(levels, total, n_sensors))
    strength = (information(levels, noise, n_snapshots) * (ranks <= rank[:, None]))[:, None]
    stray = 1 - (np.abs(subspace.vectors[:, :k].conj() @ basis) ** 2).sum(axis=2)[:, None]
    widened = inflation(strength, ERRORS[:, None], n_sensors)
    misfit = strength * stray / widened + (n_sensors - rank)[:, None, None] * np.log(widened)
    imperfect = n_snapshots * likelihood + misfit.sum(axis=2) + ERROR_COST
    imperfect += _occam(strength / widened, rank[:, None], k, n_snapshots, sky)
    imperfect[(subspace.clear_rank == 0) | ~is_determined(k, rank, n_sensors, sky.n_angles)] = (
        np.inf
    )

    costs = np.concatenate([perfect, imperfect], axis=1)
    best = costs.argmin(axis=1)
    error = np.concatenate([np.zeros(k), ERRORS])[best]
    return Support(costs[items, best], np.where(best < k, best + 1, rank), error)
