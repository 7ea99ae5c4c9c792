"""Where to put the sources that were promised but not resolved: the places of least risk.

A missing source is either too weak to see, and could be anywhere, or too close to another to be
told from it. Its posterior weighs the two. See the chapter "Where the error comes from".
"""

import numpy as np

from blindarray.model.arrays import direction
from blindarray.model.captures import hermitian
from blindarray.model.metrics import angle_errors
from blindarray.model.types import ComplexArray, RealArray
from blindarray.sml.decision import responses
from blindarray.sml.sky import Sky
from blindarray.sml.subspace import LEAST_LEVEL

# The prior on powers: in decibels they scatter about a common level by Student's law, which
# favours similar powers and still allows any.
POWER_SPREAD_DB, POWER_DEGREES = 3.5, 6.0
TRIAL_LEVELS_DB = np.arange(1.0, -31.0, -2.0)
# Beside each known source the grid is made finer, down to this many halvings of its step.
HALVINGS = 10
N_DRAWS, HEDGING_ROUNDS = 48, 6
# With more than this share of its posterior on top of known sources, a guess is not hedged.
MERGED_SHARE = 0.7


def _candidates(sky: Sky, known: RealArray, anchor: RealArray) -> tuple[RealArray, RealArray]:
    """Places ``(B, G, 3)`` for one more source, and the prior weight of each ``(B, G)``."""
    azimuth, elevation = sky.angles(sky.points)
    # Starting the grid at a direction from the data makes the guesses turn with the array.
    turn = np.zeros(len(anchor)) if sky.array.is_line else sky.angles(anchor)[0]
    far = direction(azimuth + turn[:, None], elevation)
    alone = (far @ known.swapaxes(1, 2)).max(axis=2, initial=-1) < np.cos(1.4 * sky.step)

    offsets = sky.step / 2.0 ** np.arange(HALVINGS)
    azimuth, elevation = sky.angles(known)
    tangents = [direction(azimuth + np.pi / 2), direction(azimuth, elevation + np.pi / 2)]
    ways = np.stack([sign * t for t in tangents[: sky.n_angles] for sign in (-1, 1)], axis=2)
    near = (
        known[:, :, None, None] * np.cos(offsets)[:, None]
        + ways[..., None, :] * np.sin(offsets)[:, None]
    )
    cell = np.log(2) * (offsets if sky.n_angles == 1 else np.pi / 2 * offsets**2)
    cells = np.broadcast_to(cell, near.shape[:-1]).reshape(len(far), -1)
    places = np.concatenate([far, near.reshape(len(far), -1, 3)], axis=1)
    return places, np.concatenate([alone * sky.step**sky.n_angles, cells], axis=1)


def _posterior(
    sky: Sky,
    sample: ComplexArray,
    n_snapshots: RealArray,
    known: RealArray,
    power: RealArray,
    places: RealArray,
    coherent: bool,
) -> tuple[RealArray, RealArray, RealArray]:
    """One more source's log posterior ``(B, G, P)``, its trial powers, and its parent's remainder.

    The parent is the nearest known source, which gives up what the new one takes from its beam.
    """
    n_sensors, k = sample.shape[1], known.shape[1]
    explained = own = responses(sky, known)
    if coherent and n_sensors > 2 * k + 1:  # a coherent pair can also hide as a shift of angle
        slopes = sky.wavenumbers @ direction(sky.angles(known)[0] + np.pi / 2).swapaxes(1, 2)
        explained = np.concatenate([own, slopes * own], axis=2)
    outside = np.linalg.qr(explained, mode="complete")[0][:, :, explained.shape[2] :]
    residual, steering = hermitian(outside) @ sample @ outside, responses(sky, places)
    new = hermitian(outside) @ steering
    length = (new.real**2 + new.imag**2).sum(axis=1) + 1e-300
    free, count = outside.shape[2], n_snapshots[:, None, None]
    total = np.einsum("bii->b", residual).real[:, None] + free * LEAST_LEVEL / n_snapshots[:, None]
    share = np.clip((new.conj() * (residual @ new)).real.sum(axis=1) / (length * total), 0, 1)

    if k == 0:  # nothing to compare with: expect a source that only just escaped detection
        power = 3 * total / (n_sensors**2 * np.sqrt(n_snapshots[:, None]))
    known_db = 10 * np.log10(power)
    trial_db = known_db.max(axis=1)[:, None, None] + TRIAL_LEVELS_DB
    nearest = (places @ known.swapaxes(1, 2)).argmax(axis=2) if k else np.zeros(share.shape, int)
    parent_db = np.take_along_axis(known_db, nearest, 1)[..., None]
    overlap = np.abs(hermitian(own) @ steering / n_sensors).max(axis=1, initial=0)[..., None]
    # Powers add for independent sources, and amplitudes for coherent ones.
    decibels = 20 if coherent else 10
    taken = overlap ** (20 / decibels) * 10 ** (trial_db / decibels) / 10 ** (parent_db / decibels)
    kept = 1 - np.minimum(taken, 0.5)  # of a pair, the new source is the weaker
    remainder_db = parent_db + decibels * np.log10(kept)

    size = known_db.shape[1] + 1
    sums = [
        (known_db**n).sum(axis=1)[:, None, None] - parent_db**n + remainder_db**n + trial_db**n
        for n in (1, 2)
    ]
    scatter = (sums[1] - sums[0] ** 2 / size) / (POWER_DEGREES * POWER_SPREAD_DB**2)
    prior = -(POWER_DEGREES + size - 1) / 2 * np.log1p(scatter) - 2 * np.log(kept)
    ratio = (free * length / total)[..., None] * 10 ** (trial_db / 10) / kept
    left = 1 - share[..., None] * ratio / (1 + ratio)
    likelihood = -count * (np.log1p(ratio) + free * np.log(np.maximum(left, 1e-300)))
    return np.where(taken <= 0.55, prior + likelihood, -np.inf), trial_db[:, 0], remainder_db


def guess(
    sky: Sky,
    sample: ComplexArray,
    n_snapshots: RealArray,
    known: RealArray,
    power: RealArray,
    anchor: RealArray,
    n_sources: int,
    coherent: bool,
) -> tuple[RealArray, RealArray]:
    """Azimuths and elevations ``(B, n_sources - k)`` to add to ``known`` ones ``(B, k, 3)``.

    ``sample`` is the covariance in which a missing source would show, over ``n_snapshots``.
    """
    items, k = np.arange(len(known)), known.shape[1]
    draws, hedged = (
        [np.broadcast_to(x[:, None], (len(x), N_DRAWS, 3)) for x in known.swapaxes(0, 1)],
        [],
    )
    beam = np.cos(min(1 / sky.slope, 1.0))
    for missing in range(n_sources - k):
        places, weight = _candidates(sky, known, anchor)
        log_posterior, trial_db, remainder_db = _posterior(
            sky, sample, n_snapshots, known, power, places, coherent
        )
        with np.errstate(divide="ignore"):
            log_posterior += np.log(weight)[..., None]
        posterior = np.exp(log_posterior - log_posterior.max(axis=(1, 2), keepdims=True))
        mass = np.cumsum(posterior.sum(axis=2), axis=1)
        # Even quantiles stand in for random draws, in another fixed order for each source.
        quantiles = (np.random.default_rng(missing).permutation(N_DRAWS) + 0.5) / N_DRAWS
        chosen = (mass[:, None] < quantiles[:, None] * mass[:, -1:, None]).sum(axis=2)
        drawn = places[items[:, None], chosen]
        draws.append(drawn)
        merged = (drawn @ known[:, :k].swapaxes(1, 2)).max(axis=2, initial=-1) > beam
        hedged.append(merged.mean(axis=1) <= MERGED_SHARE)

        # The likeliest draw is the one with most others nearby; it is taken as known from here on.
        crowding = np.maximum(drawn @ drawn.swapaxes(1, 2) - beam, 0).sum(axis=2)
        mode = chosen[items, crowding.argmax(axis=1)]
        level, place = posterior[items, mode].argmax(axis=1), places[items, mode]
        if known.shape[1]:
            parent, power = (known @ place[..., None])[..., 0].argmax(axis=1), power.copy()
            power[items, parent] = 10 ** (remainder_db[items, mode, level] / 10)
        known = np.concatenate([known, place[:, None]], axis=1)
        power = np.column_stack([power, 10 ** (trial_db[items, level] / 10)])

    azimuth, elevation = sky.angles(known)
    free = np.column_stack([np.zeros((len(items), k), bool), *hedged]) & (sky.n_angles == 1)
    moving = np.flatnonzero(free.any(axis=1))
    if len(moving):
        scenes = sky.array.fold(sky.angles(np.stack(draws, axis=2)[moving])[0])
        azimuth[moving] = _hedge(sky.array.fold(azimuth[moving]), scenes, free[moving])
    return azimuth[:, k:], elevation[:, k:]


def _hedge(azimuth: RealArray, scenes: RealArray, free: np.ndarray) -> RealArray:
    """Lower the mean squared error over drawn ``scenes``: move each free angle to the mean of the
    angles that it is matched with, and match again."""
    for _ in range(HEDGING_ROUNDS):
        azimuth = azimuth + free * angle_errors(scenes, azimuth[:, None]).mean(axis=1)
    return azimuth
