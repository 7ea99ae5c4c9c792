"""Given a baseline's angles: how strong is each source, and which does the data support?"""

import numpy as np

from blindarray.model.captures import hermitian
from blindarray.model.estimation import Fields
from blindarray.model.likelihood import NOISE_FLOOR
from blindarray.model.types import ComplexArray, RealArray

# The log-likelihood that a source must add. Noise alone passes in about one capture in a thousand.
EVIDENCE = 11.0
# A source must hold this many times the signal that all the angles together leave unexplained.
MARGIN = 2.0


def assess(
    azimuth: RealArray,
    steering: ComplexArray,
    covariance: ComplexArray,
    levels: RealArray,
    n_snapshots: int,
) -> Fields:
    """Sort angles ``(B, K)`` by least-squares power, the unresolved last. No angle is changed.

    Each source is heard through the beam that nulls the others. It is resolved if that beam holds
    more than noise could put there, and more than could leak from sources that were misplaced or
    missed. ``levels`` are the covariances' eigenvalues, in rising order.
    """
    n_sensors, n_sources = steering.shape[1:]
    spare = n_sensors - n_sources
    distinct = (azimuth[:, :, None] == azimuth[:, None]).argmax(axis=2) == np.arange(n_sources)
    rows = hermitian(steering) * distinct[:, :, None]
    inverse = np.linalg.inv(rows @ hermitian(rows) + 1e-12 * n_sensors * np.eye(n_sources))
    beams = inverse @ rows
    heard = beams @ covariance
    noise_gain = inverse.diagonal(axis1=1, axis2=2).real
    level = np.maximum(np.vecdot(beams, heard).real / noise_gain, NOISE_FLOOR)

    left = levels.sum(axis=1) - np.vecdot(rows, heard).real.sum(axis=1)
    rest = np.maximum(left / spare, NOISE_FLOOR)[:, None]
    ratio = np.maximum(level / rest, 1)
    evidence = n_snapshots * ((spare + 1) * np.log((ratio + spare) / (spare + 1)) - np.log(ratio))
    # The K signal dimensions take the noise of K snapshots with them.
    noise = rest
    if n_snapshots > n_sources:
        noise = levels[:, :spare].sum(axis=1, keepdims=True) / (
            spare - spare * n_sources / n_snapshots
        )
    resolved = (evidence > EVIDENCE) & (
        level - noise > MARGIN * spare * np.maximum(rest - noise, 0)
    )

    power = (level - noise) * noise_gain * resolved
    order = np.arange(len(power))[:, None], (-power).argsort(axis=1, kind="stable")
    return {
        "azimuth": azimuth[order],
        "power": power[order],
        "noise_power": noise[:, 0],
        "n_resolved": resolved.sum(axis=1),
    }
