"""Search one size after another, and keep the set of directions with the most evidence."""

from functools import partial
from typing import NamedTuple

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.likelihood import concentrated_likelihood, trace
from blindarray.model.types import BoolArray, ComplexArray, IntArray, RealArray
from blindarray.sml import evidence
from blindarray.sml.refinement import refine_batch
from blindarray.sml.search import grow
from blindarray.sml.sky import Sky
from blindarray.sml.subspace import LEAST_LEVEL, Subspace, decompose, information

# How many rival sets are kept at each size. The wide beam is for elevation, for captures that the
# narrow one leaves unexplained, and for targets that are only a rough guide to the likelihood.
BEAM, WIDE_BEAM = 3, 8
# The search ends after this many sizes in a row bring no gain; later if nothing fits yet.
PATIENCE, PATIENCE_WITHOUT_FIT = 2, 4
# Polishing ends when the distance has shrunk this many times, or after this many rounds.
POLISHED, POLISHING_ROUNDS = 30.0, 12
# With no more snapshots than sources, the eigenvalues cannot show the noise level, and strong
# sources pass for noise. A stated count is then worth this many nats.
STATED_COUNT_BONUS = 5.0


class Verdict(NamedTuple):
    """For each capture: the first ``n_sources`` of ``towards`` ``(B, most, 3)``, and their support.

    With no source, the first direction is still that of the best single source.
    """

    n_sources: IntArray
    towards: RealArray
    cost: RealArray
    rank: IntArray
    error: RealArray

    def take(self, items: np.ndarray) -> "Verdict":
        """Part of the batch."""
        return Verdict._make(part[items] for part in self)


def decide(subspace: Subspace, sky: Sky, most: int, counting: bool) -> Verdict:
    """The best supported set of at most ``most`` directions."""
    size = len(subspace.rank)
    best = Verdict(np.zeros(size, int), np.zeros((size, most, 3)), *evidence.noise_alone(subspace))
    crowded = subspace.certain_rank > most
    climb = partial(_climb, best, subspace, sky, counting)
    climb(~crowded, BEAM if sky.n_angles == 1 else WIDE_BEAM)
    # Sensor errors spoil the strong eigenvectors most, so where they show, weigh those less.
    climb((best.error > 0) & (subspace.rank > 1), BEAM)
    # Before the array is blamed, make sure that the search is not at fault.
    climb(best.error > evidence.ORDINARY_ERROR, WIDE_BEAM)
    if crowded.any():
        # More signals than sources: nothing is to be decided, and plain power finds the strongest.
        part = subspace.take(crowded)
        excess = part.n_snapshots * np.maximum(part.levels / part.noise(part.rank) - 1, 0)
        targets = part.vectors * np.sqrt(excess)[..., None]
        best.n_sources[crowded] = most
        best.towards[crowded] = towards = _likeliest(
            part, sky, targets, (excess > 0).sum(axis=1), most
        )
        _, best.rank[crowded], best.error[crowded] = evidence.weigh(
            part, sky.steering(towards), sky
        )
    return best


def _climb(
    best: Verdict, subspace: Subspace, sky: Sky, counting: bool, chosen: BoolArray, width: int
) -> None:
    """Try each size in turn on the ``chosen`` captures, until more sources cannot help."""
    active = np.flatnonzero(chosen)
    if not len(active):
        return
    subspace, most, n_sensors = subspace.take(active), best.towards.shape[1], sky.array.n_sensors
    targets = targets_of(subspace, np.minimum(best.error[active], evidence.ORDINARY_ERROR))
    beams: RealArray = np.zeros((len(active), width, 0, 3))
    for k in range(1, most + 1):
        # What noise leaves of the target is a Gamma variable of this shape.
        shape = np.maximum(subspace.rank * (n_sensors - k) - k * sky.n_angles / 2, 0.5)
        enough = np.where(k >= subspace.rank, shape + np.sqrt(shape), 0.0)
        # A line's two ends look alike, so a set that is good enough may still have the wrong one.
        hurry = enough * (sky.array.alias_period > 2.2)
        beams, misfits = _grow(sky, targets, subspace.rank, beams, hurry)
        if k == 1:
            empty = best.n_sources[active] == 0
            best.towards[active[empty], 0] = beams[empty, 0, 0]
        # Fewer sources than there are certain signals cannot win, so they are not weighed.
        rivals = (k >= subspace.certain_rank) & np.isfinite(misfits[:, 0])
        if rivals.any():
            _challenge(best, active[rivals], subspace.take(rivals), sky, beams[rivals, 0], counting)

        unfit = (best.error[active] > evidence.ORDINARY_ERROR) | (best.n_sources[active] == 0)
        idle = k - np.maximum(best.n_sources[active], subspace.clear_rank)
        going = (misfits[:, 0] > enough) & (idle < np.where(unfit, PATIENCE_WITHOUT_FIT, PATIENCE))
        if counting:  # past (M + rank) / 2 sources, other sets can give the very same data
            going &= 2 * (k + 1) < n_sensors + subspace.rank
        if k == most or not going.any():
            return
        if not going.all():
            active, beams, targets = active[going], beams[going], targets[going]
            subspace = subspace.take(going)


def _challenge(
    best: Verdict, items: IntArray, subspace: Subspace, sky: Sky, towards: RealArray, counting: bool
) -> None:
    """Weigh new sets of directions, and put those that win in ``best``."""
    k, n_sensors = towards.shape[1], sky.array.n_sensors
    cost, rank, error = evidence.weigh(subspace, sky.steering(towards), sky)
    if not counting and subspace.n_snapshots <= k == best.towards.shape[1]:
        cost -= STATED_COUNT_BONUS
    wins = cost < best.cost[items]
    if counting and 2 * k > n_sensors:
        # So many coherent sources could mimic any fault, so they count only if the fit is exact.
        wins &= ((error == 0) | (rank == k)) & (2 * k < n_sensors + rank)
    items = items[wins]
    best.n_sources[items], best.towards[items, :k] = k, towards[wins]
    best.cost[items], best.rank[items], best.error[items] = cost[wins], rank[wins], error[wins]


def targets_of(subspace: Subspace, error: RealArray) -> ComplexArray:
    """The signal eigenvectors, weighted so that what a set leaves of them is its cost in nats."""
    levels, n_sensors = subspace.levels[:, : subspace.rank.max()], subspace.levels.shape[1]
    strength = information(levels, subspace.noise(subspace.rank), subspace.n_snapshots)
    weight = strength / evidence.inflation(strength, error[:, None], n_sensors)
    return subspace.vectors[:, : levels.shape[1]] * np.sqrt(weight)[..., None]


def _grow(
    sky: Sky, targets: ComplexArray, ranks: IntArray, beams: RealArray, enough: RealArray
) -> tuple[RealArray, RealArray]:
    grid = (sky.wavenumbers, sky.points, sky.responses, sky.neighbours, sky.n_angles, sky.step)
    return grow(*grid, np.ascontiguousarray(targets), ranks, beams, enough)


def _likeliest(
    subspace: Subspace, sky: Sky, targets: ComplexArray, ranks: IntArray, k: int
) -> RealArray:
    """Search for k directions with a wide beam, and let the exact likelihood choose among them."""
    beams: RealArray = np.zeros((len(ranks), WIDE_BEAM, 0, 3))
    for _ in range(k):
        beams, misfits = _grow(sky, targets, ranks, beams, np.zeros(len(ranks)))
    cost = concentrated_likelihood(sky.steering(beams), subspace.covariance[:, None])
    return beams[np.arange(len(ranks)), np.where(np.isfinite(misfits), cost, np.inf).argmin(axis=1)]


def polish(subspace: Subspace, sky: Sky, towards: RealArray, rank: IntArray) -> RealArray:
    """Move directions from the subspace fit's optimum to the exact likelihood's.

    Each round builds the target whose misfit has the likelihood's own gradient at that point, and
    divides the distance left by about the weakest signal's SNR.
    """
    towards, active, progress = towards.copy(), np.arange(len(rank)), np.ones(len(rank))
    for _ in range(POLISHING_ROUNDS):
        covariance, moved = subspace.covariance[active], towards[active]
        signal = np.arange(towards.shape[1])[::-1] < rank[active, None]
        basis = np.linalg.qr(sky.steering(moved))[0]
        seen = covariance @ basis
        levels, vectors = np.linalg.eigh(hermitian(basis) @ seen)
        levels = np.maximum(levels, LEAST_LEVEL)
        left = trace(covariance) - (levels * signal).sum(axis=1)
        snr = levels / np.maximum(left / (sky.array.n_sensors - rank[active]), LEAST_LEVEL)[:, None]
        weight = np.sqrt(subspace.n_snapshots * np.maximum(snr - 1, 0)) / levels * signal
        targets = (seen @ vectors * weight[:, None]).swapaxes(1, 2).copy()
        refine_batch(sky.wavenumbers, targets, moved, sky.n_angles, 1e-9)
        towards[active] = moved
        progress[active] *= snr.min(axis=1, where=signal, initial=np.inf)
        active = active[progress[active] < POLISHED]
        if not len(active):
            break
    return towards


def optimum(covariance: ComplexArray, n_snapshots: int, sky: Sky, k: int) -> RealArray:
    """The k directions of highest likelihood, ``(B, k, 3)``, whether or not the data supports k."""
    subspace = decompose(covariance, n_snapshots, k)
    subspace.rank[:] = min(k, n_snapshots)
    targets = targets_of(subspace, np.zeros(len(covariance)))
    towards = _likeliest(subspace, sky, targets, subspace.rank, k)
    return polish(subspace, sky, towards, subspace.rank)
