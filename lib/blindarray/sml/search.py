"""The global search: from the best sets of k - 1 directions to the best sets of k.

Explained in the chapter "Where the error comes from". Shapes are those of ``refinement``.
"""

import numpy as np

from blindarray.model.types import ComplexArray, IntArray, RealArray
from blindarray.sml.refinement import compiled, fit, refine, turn

SLACK = 1e-4
# At most this many rounds of dropping each source and looking for it again.
ROUNDS = 3


@compiled
def _peaks(
    rows: ComplexArray, k: int, responses: RealArray, neighbours: IntArray, count: int
) -> IntArray:
    """The grid points where one more source would gain most, best first.

    ``rows`` holds k basis vectors, then the residuals. The gain is the residual's power along
    the part of the steering vector that the basis cannot explain.
    """
    n_sensors, size = responses.shape[1:]
    real, imaginary, power = np.empty(size), np.empty(size), np.zeros((2, size))
    for row in range(len(rows)):
        for g in range(size):
            real[g] = imaginary[g] = 0.0
        for m in range(n_sensors):
            x, y, cosine, sine = (
                rows[row, m].real,
                rows[row, m].imag,
                responses[0, m],
                responses[1, m],
            )
            for g in range(size):
                real[g] += x * cosine[g] + y * sine[g]
                imaginary[g] += y * cosine[g] - x * sine[g]
        for g in range(size):
            power[int(row >= k), g] += real[g] ** 2 + imaginary[g] ** 2
    gain, height = power[1], power[0]
    for g in range(size):
        gain[g] /= max(n_sensors - power[0, g], 1e-3)
    for g in range(size):
        height[g] = gain[g]
        for other in neighbours[g]:
            if gain[other] > gain[g]:
                height[g] = -1.0
    best = np.zeros(count, np.int64)
    for rank in range(count):
        for g in range(size):
            if height[g] > height[best[rank]]:
                best[rank] = g
        height[best[rank]] = -2.0
    return best


@compiled
def _joined(towards: RealArray, without: int, extra: RealArray) -> RealArray:
    """The directions less the one at ``without``, if there is one, and then ``extra``."""
    k = len(towards) + (without >= len(towards))
    joined = np.empty((k, 3))
    for i in range(k):
        source = extra if i == k - 1 else towards[i + (i >= without)]
        for axis in range(3):
            joined[i, axis] = source[axis]
    return joined


@compiled
def _is_same(first: RealArray, second: RealArray, step: float) -> bool:
    """Whether each direction of either set is well within a grid step of one in the other."""
    for one, other in ((first, second), (second, first)):
        for x in one:
            nearest = -1.0
            for y in other:
                nearest = max(nearest, x[0] * y[0] + x[1] * y[1] + x[2] * y[2])
            if nearest < 1 - step**2 / 8:
                return False
    return True


@compiled
def _keep(
    beam: RealArray, misfits: RealArray, towards: RealArray, misfit: float, step: float
) -> None:
    """Put a set in its place in the sorted beam, in place of its twin if it has one."""
    last = len(misfits) - 1
    for rank in range(last, -1, -1):
        if _is_same(beam[rank], towards, step):
            last = rank
    for rank in range(last, -1, -1):
        if misfit < misfits[rank]:
            stays = rank == 0 or misfit >= misfits[rank - 1]
            source = towards if stays else beam[rank - 1]
            misfits[rank] = misfit if stays else misfits[rank - 1]
            for i in range(source.size):
                beam[rank, i // 3, i % 3] = source[i // 3, i % 3]


@compiled
def grow(
    wavenumbers: RealArray,
    points: RealArray,
    responses: RealArray,
    neighbours: IntArray,
    n_angles: int,
    step: float,
    targets: ComplexArray,
    ranks: IntArray,
    parents: RealArray,
    enough: RealArray,
) -> tuple[RealArray, RealArray]:
    """Beams ``(B, W, k, 3)`` of W rival sets and their misfits ``(B, W)``, from those of k - 1.

    Only the first ``ranks[b]`` rows of a target count. The search of an item ends as soon as a set
    has a misfit below ``enough[b]``, the level of the noise.
    """
    width, k = parents.shape[1], parents.shape[2] + 1
    beams = np.zeros((len(targets), width, k, 3))
    misfits = np.full((len(targets), width), np.inf)
    for item in range(len(targets)):
        target, beam, misfit = targets[item, : ranks[item]], beams[item], misfits[item]
        # With fewer sources than the rank, a set is only a stepping stone: adding is enough.
        n_moves = 1 if k == 1 else width if k < ranks[item] else width + 2 * k
        move, rounds, before = 0, 0, np.inf
        while move < n_moves and misfit[0] > enough[item]:
            base, without, splitting = parents[item, 0], k, width <= move < width + k
            if move < width:  # add a source to each rival
                base = parents[item, move]
            elif not splitting:  # drop one from the best set, and look for it again
                base, without = beam[0].copy(), move - width - k
                before = misfit[0] if without == 0 else before
            if splitting:  # split one into a close pair
                for angle in range(n_angles * (move - width < k - 1)):
                    pair = _joined(base, k, base[move - width])
                    turn(pair[move - width], angle, -step)
                    turn(pair[k - 1], angle, step)
                    outcome = refine(wavenumbers, target, pair, n_angles, SLACK)
                    _keep(beam, misfit, pair, outcome, step)
            else:
                rest = _joined(base, without, points[0])[: k - 1]
                left, rows, _ = fit(wavenumbers, target, rest)
                count = width - move if move < width else width - 1
                if left == np.inf or (k > 1 and not base.any()):  # an empty place in the beam
                    count = 0
                for g in _peaks(rows[: k - 1 + len(target)], k - 1, responses, neighbours, count):
                    if misfit[0] > enough[item]:
                        new = _joined(rest, k, points[g])
                        outcome = refine(wavenumbers, target, new, n_angles, SLACK)
                        _keep(beam, misfit, new, outcome, step)
            move += 1
            if move == width + 2 * k and misfit[0] < 0.99 * before and rounds < ROUNDS:
                move, rounds = width + k, rounds + 1
    return beams, misfits
