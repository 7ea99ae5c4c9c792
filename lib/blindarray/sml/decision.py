"""Search one size after another, and keep the set of directions with the most evidence."""

from typing import NamedTuple

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.types import ComplexArray, IntArray, RealArray
from blindarray.sml import evidence
from blindarray.sml.refinement import refine_batch
from blindarray.sml.search import BEAM, grow
from blindarray.sml.sky import Sky
from blindarray.sml.subspace import LEAST_LEVEL, Subspace, decompose, information

# The search ends after this many sizes in a row bring no gain; later if nothing fits yet.
PATIENCE, PATIENCE_WITHOUT_FIT = 2, 4
POLISHING_ROUNDS = 3


class Verdict(NamedTuple):
    """For each capture: the first ``count`` of ``towards`` ``(B, most, 3)``, and their support.

    With a count of 0, the first direction is still that of the best single source.
    """

    count: IntArray
    towards: RealArray
    cost: RealArray
    rank: IntArray
    error: RealArray


def responses(sky: Sky, towards: RealArray) -> ComplexArray:
    """Steering vectors ``(..., M, k)`` about the array's centre, for unit vectors ``(..., k, 3)``."""
    return np.exp(1j * (sky.wavenumbers @ towards.swapaxes(-1, -2)))


def _grow(
    sky: Sky, targets: ComplexArray, ranks: IntArray, beams: RealArray, enough: RealArray
) -> tuple[RealArray, RealArray]:
    grid = (sky.wavenumbers, sky.points, sky.responses, sky.neighbours, sky.n_angles, sky.step)
    return grow(*grid, np.ascontiguousarray(targets), ranks, beams, enough)


def _targets(subspace: Subspace, n_snapshots: int, error: RealArray) -> ComplexArray:
    """The signal eigenvectors, weighted so that what a set leaves of them is its cost in nats."""
    width, n_sensors = subspace.rank.max(), subspace.levels.shape[1]
    strength = information(subspace.levels[:, :width], subspace.noise(subspace.rank), n_snapshots)
    weight = strength / evidence.inflation(strength, error[:, None], n_sensors)
    return subspace.vectors[:, :width] * np.sqrt(weight)[..., None]


def _climb(subspace: Subspace, n_snapshots: int, sky: Sky, most: int, error: RealArray) -> Verdict:
    size, n_sensors = subspace.levels.shape
    start = evidence.noise_alone(subspace, n_snapshots)
    best = Verdict(np.zeros(size, int), np.zeros((size, most, 3)), *start)
    targets, active = _targets(subspace, n_snapshots, error), np.arange(size)
    beams = np.zeros((size, BEAM, 0, 3))
    for k in range(1, most + 1):
        # What noise leaves of the target is a Gamma variable of this shape.
        shape = np.maximum(subspace.rank * (n_sensors - k) - k * sky.n_angles / 2, 0.5)
        enough = np.where(k >= subspace.rank, shape + np.sqrt(shape), 0.0)
        beams, misfits = _grow(sky, targets[active], subspace.rank, beams, enough)
        basis = np.linalg.qr(responses(sky, beams[:, 0]))[0]
        support = evidence.weigh(subspace, basis, n_snapshots, sky)
        better = (support.cost < best.cost[active]) & np.isfinite(misfits[:, 0])
        winners = active[better]
        best.count[winners], best.towards[active[better | (k == 1)], :k] = (
            k,
            beams[better | (k == 1), 0],
        )
        best.cost[winners], best.rank[winners], best.error[winners] = (x[better] for x in support)

        unfit = (best.error[active] > evidence.ORDINARY_ERROR) | (best.count[active] == 0)
        idle = k - np.maximum(best.count[active], subspace.clear_rank)
        going = (misfits[:, 0] > enough) & (idle < np.where(unfit, PATIENCE_WITHOUT_FIT, PATIENCE))
        going &= evidence.is_determined(k + 1, subspace.rank, n_sensors, sky.n_angles) | (
            k < subspace.rank
        )
        if not going.any():
            break
        active, beams, subspace = active[going], beams[going], subspace.take(going)
    return best


def decide(subspace: Subspace, n_snapshots: int, sky: Sky, most: int) -> Verdict:
    """The best supported set of at most ``most`` directions."""
    best = _climb(subspace, n_snapshots, sky, most, np.zeros(len(subspace.rank)))
    # Sensor errors spoil the strong eigenvectors most, so where they show, weigh those less.
    again = np.flatnonzero((best.error > 0) & (subspace.rank > 1))
    if len(again):
        error = np.minimum(best.error[again], evidence.ORDINARY_ERROR)
        second = _climb(subspace.take(again), n_snapshots, sky, most, error)
        better = second.cost < best.cost[again]
        for own, other in zip(best, second, strict=True):
            own[again[better]] = other[better]
    return best


def polish(
    covariance: ComplexArray, towards: RealArray, rank: IntArray, n_snapshots: int, sky: Sky
) -> RealArray:
    """Move directions from the subspace fit's optimum to the exact likelihood's.

    Each round builds the target whose misfit has the likelihood's own gradient at that point.
    """
    towards, n_sensors = towards.copy(), covariance.shape[1]
    signal = np.arange(towards.shape[1])[::-1] < rank[:, None]
    total = np.einsum("bii->b", covariance).real
    for _ in range(POLISHING_ROUNDS):
        basis = np.linalg.qr(responses(sky, towards))[0]
        seen = covariance @ basis
        levels, vectors = np.linalg.eigh(hermitian(basis) @ seen)
        levels = np.maximum(levels, LEAST_LEVEL)
        noise = np.maximum(
            (total - (levels * signal).sum(axis=1)) / (n_sensors - rank), LEAST_LEVEL
        )
        weight = np.sqrt(n_snapshots * np.maximum(levels / noise[:, None] - 1, 0)) / levels * signal
        targets = (seen @ vectors * weight[:, None]).swapaxes(1, 2).copy()
        refine_batch(sky.wavenumbers, targets, towards, sky.n_angles, 1e-9)
    return towards


def optimum(covariance: ComplexArray, n_snapshots: int, sky: Sky, k: int) -> RealArray:
    """The k directions of highest likelihood, ``(B, k, 3)``, whether or not the data supports k."""
    subspace = decompose(covariance, n_snapshots, k)
    subspace.rank[:] = min(k, n_snapshots)
    nothing = np.zeros(len(covariance))
    targets, beams = _targets(subspace, n_snapshots, nothing), np.zeros((len(nothing), BEAM, 0, 3))
    for _ in range(k):
        beams, _ = _grow(sky, targets, subspace.rank, beams, nothing)
    return polish(subspace.covariance, beams[:, 0], subspace.rank, n_snapshots, sky)
