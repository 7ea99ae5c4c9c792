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

# Prior log odds against each further direction, and each further independent signal. With them,
# noise alone shows a source under 1% of the time.
SOURCE_COST, SIGNAL_COST = 0.5, 2.0
# The prior on powers: in decibels they scatter about a common level by Student's law, which
# favours similar powers and still allows any.
POWER_SPREAD_DB, POWER_DEGREES = 3.0, 10.0
# A sensor's response may be off by a relative error of one of these variances. Up to the ordinary
# one, 4 degrees and 0.5 dB, that is to be expected; past it the model does not fit.
ORDINARY_ERROR = 0.008
ERRORS = ORDINARY_ERROR * 2.0 ** np.arange(-9, 8)
ERROR_COST = np.where(ERRORS <= ORDINARY_ERROR, 3.0, 13.0)


class Support(NamedTuple):
    """The ``cost`` in nats, under the likeliest ``rank`` of the sources and sensor ``error``."""

    cost: RealArray
    rank: IntArray
    error: RealArray


def power_cost(squares: RealArray, n_sources: int) -> RealArray:
    """Minus the log prior of powers, from their summed squared decibels about their mean."""
    scatter = squares / (POWER_DEGREES * POWER_SPREAD_DB**2)
    return (POWER_DEGREES + n_sources - 1) / 2 * np.log1p(scatter)


def inflation(strength: RealArray, error: RealArray, n_sensors: int) -> RealArray:
    """By how much sensor errors multiply the variance of an eigenvector of this information."""
    return 1 + error * strength / n_sensors


def is_determined(k: int, rank: IntArray | int, n_sensors: int, n_angles: int) -> np.ndarray:
    """Whether signals of this rank leave more equations than k sources have unknowns."""
    return np.asarray((rank == k) | (k * (2 * rank + n_angles) < 2 * rank * n_sensors))


def noise_alone(subspace: Subspace) -> Support:
    """The support for no source at all."""
    cost = subspace.n_snapshots * subspace.levels.shape[1] * np.log(subspace.levels.mean(axis=1))
    return Support(cost, np.zeros(len(cost), int), np.zeros(len(cost)))


def _profile(levels: RealArray, total: RealArray, n_sensors: int) -> tuple[RealArray, RealArray]:
    """Cost per snapshot and noise power ``(B, k)``, if the first 1, 2, ... k levels are signal."""
    left = n_sensors - 1 - np.arange(levels.shape[1])
    noise = np.maximum((total[:, None] - np.cumsum(levels, axis=1)) / left, LEAST_LEVEL)
    return np.cumsum(np.log(levels), axis=1) + left * np.log(noise), noise


def _angle_cost(strength: RealArray, sky: Sky) -> RealArray:
    """The log of how many times each source's error bar fits into the sky, summed over sources."""
    return np.log1p(sky.size * (sky.slope**2 * strength / np.pi) ** (sky.n_angles / 2)).sum(axis=-1)


def _source_cost(
    unmixing: ComplexArray, levels: RealArray, noise: RealArray, n_snapshots: int
) -> tuple[RealArray, RealArray]:
    """What the sources' powers and correlations cost, and the information on each one's angle."""
    k, levels = levels.shape[1], np.maximum(levels, noise)
    shares = np.abs(unmixing) ** 2
    power, leakage = (shares * levels[:, None]).sum(axis=2), shares.sum(axis=2) * noise
    # Nearly coherent sources fill only a thin corner of all possible correlation matrices.
    coherence = np.log(power / levels).sum(axis=1) - 2 * np.linalg.slogdet(unmixing)[1]
    spread = power_cost(k * np.var(10 * np.log10(power), axis=1), k)
    cost = coherence + spread + k * SOURCE_COST - math.lgamma(k + 1)
    return cost, information(power, leakage, n_snapshots)


def weigh(subspace: Subspace, steering: ComplexArray, sky: Sky) -> Support:
    """The support for the k sources with these steering vectors, ``(B, M, k)``."""
    (size, n_sensors, k), n_snapshots = steering.shape, subspace.n_snapshots
    items, ranks, total = np.arange(size), np.arange(1, k + 1), subspace.levels.sum(axis=1)
    basis, triangle = np.linalg.qr(steering)
    levels, vectors = np.linalg.eigh(hermitian(basis) @ subspace.covariance @ basis)
    levels = np.maximum(levels[:, ::-1], LEAST_LEVEL)
    likelihood, noise = _profile(levels, total, n_sensors)
    unmixing = np.linalg.solve(triangle + 1e-12 * np.eye(k), vectors[..., ::-1])
    sources, sharpness = _source_cost(unmixing, levels, noise[:, -1:], n_snapshots)
    # A source covariance of rank r has r (2 k - r) real parameters.
    by_rank = ranks * ((2 * k - ranks) / 2 * math.log(4 + n_snapshots / 4) + SIGNAL_COST)
    by_rank[~is_determined(k, ranks, n_sensors, sky.n_angles)] = np.inf

    # A perfect array: the exact likelihood, for each rank.
    perfect = n_snapshots * likelihood + by_rank + _angle_cost(sharpness, sky)[:, None]
    perfect[levels <= noise] = np.inf

    # An imperfect one, for each error: the signal eigenvectors may stray from the span.
    rank, levels = np.clip(subspace.clear_rank, 1, k), subspace.levels[:, :k]
    likelihood, noise = (x[items, rank - 1, None] for x in _profile(levels, total, n_sensors))
    strength = (information(levels, noise, n_snapshots) * (ranks <= rank[:, None]))[:, None]
    stray = 1 - (np.abs(subspace.vectors[:, :k].conj() @ basis) ** 2).sum(axis=2)[:, None]
    widened = inflation(strength, ERRORS[:, None], n_sensors)
    # Each source past the rank has had its coherence charged once, at the precision of the noise;
    # errors blur that, so it gets one such factor back.
    directions = (n_sensors - rank - (k - rank) / rank)[:, None, None]
    misfit = (strength * stray / widened + directions * np.log(widened)).sum(axis=2)
    blurred = sharpness[:, None] / inflation(sharpness[:, None], ERRORS[:, None], n_sensors)
    imperfect = n_snapshots * likelihood + misfit + by_rank[rank - 1, None] + ERROR_COST
    imperfect += _angle_cost(blurred, sky)
    imperfect[subspace.clear_rank == 0] = np.inf

    costs = np.concatenate([perfect, imperfect], axis=1)
    best = costs.argmin(axis=1)
    error = np.concatenate([np.zeros(k), ERRORS])[best]
    return Support(costs[items, best] + sources, np.where(best < k, best + 1, rank), error)
