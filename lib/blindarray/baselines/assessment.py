"""Given a baseline's angles: how strong is each source, and which does the data support?"""

from functools import lru_cache

import numpy as np

from blindarray.model.estimation import Fields
from blindarray.model.likelihood import NOISE_FLOOR
from blindarray.model.types import ComplexArray, RealArray

# For one fixed beam. A search tries many, and then noise passes in about 1 capture in 1000.
FALSE_ALARMS = 1e-5


@lru_cache
def _threshold(n_snapshots: int, spare: int) -> float:
    """How far a beam that holds only noise can exceed the mean of ``spare`` others: an F test."""
    from scipy.special import fdtri

    return fdtri(2 * n_snapshots, 2 * n_snapshots * spare, 1 - FALSE_ALARMS)


def noise_floor(levels: RealArray, n_sources: int, n_snapshots: int) -> RealArray:
    """The noise power ``(B,)`` from rising eigenvalues ``(B, M)``, given more than K snapshots."""
    spare = levels.shape[1] - n_sources
    # The K signal dimensions take the noise of K snapshots with them.
    return levels[:, :spare].sum(axis=1) / (spare - spare * n_sources / n_snapshots)


def assess(
    azimuth: RealArray,
    steering: ComplexArray,
    covariance: ComplexArray,
    levels: RealArray,
    n_snapshots: int,
) -> Fields:
    """Sort angles ``(B, K)`` by least-squares power, the unresolved last. No angle is changed.

    Each source is heard through the beam that nulls the others. It is resolved if that beam holds
    more than noise could put there and, unless it is the loudest, more than could leak from
    sources that were misplaced or missed. ``steering`` is ``(B, K, M)``, and ``levels`` are the
    covariances' eigenvalues, in rising order.
    """
    n_sources, n_sensors = steering.shape[1:]
    spare = n_sensors - n_sources
    rows = steering.conj()
    # A repeat of the first angle gets no beam. The ridge keeps the matrix invertible without it.
    rows[:, 1:][azimuth[:, 1:] == azimuth[:, :1]] = 0
    gram = rows @ steering.mT
    gram.reshape(len(gram), -1)[:, :: n_sources + 1] += 1e-12 * n_sensors
    inverse = np.linalg.inv(gram)
    beams, noise_gain = inverse @ rows, inverse.diagonal(0, 1, 2).real
    heard = beams @ covariance
    level = np.vecdot(beams, heard).real / noise_gain
    explained = np.vecdot(rows.reshape(len(rows), -1), heard.reshape(len(rows), -1)).real
    left = np.maximum(levels.sum(axis=1) - explained, NOISE_FLOOR * spare)[:, None]

    is_short = n_snapshots <= n_sources
    noise = left / spare if is_short else noise_floor(levels, n_sources, n_snapshots)[:, None]
    leak = np.minimum(left - (spare - 1) * noise, level.max(axis=1, keepdims=True))
    resolved = level >= np.maximum(leak, left * (_threshold(n_snapshots, spare) / spare))

    power = np.maximum(level - noise, 0) * noise_gain * resolved
    order = np.arange(len(power))[:, None], (-power).argsort(kind="stable")
    return {
        "azimuth": azimuth[order],
        "power": power[order],
        "noise_power": noise[:, 0],
        "n_resolved": resolved.sum(axis=1),
    }
