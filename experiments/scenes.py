"""Scenes that several experiments and tests share."""

import numpy as np

import blindarray as ba


def separated(
    rng: np.random.Generator, array: ba.Array, n_trials: int, n_sources: int, gap_deg: float = 15
) -> np.ndarray:
    """Random azimuths at least ``gap_deg`` apart; on a line, 25 degrees or more from its axis."""
    start, span = array.field_of_view
    gap, edge = np.radians(gap_deg), np.radians(25) * array.is_line
    room = span - 2 * edge - gap * (n_sources - array.is_line)
    azimuth = np.sort(rng.uniform(0, room, (n_trials, n_sources))) + gap * np.arange(n_sources)
    turn = edge if array.is_line else rng.uniform(0, span, (n_trials, 1))
    return rng.permuted(array.fold(start + azimuth + turn), axis=1)


def random_gains(
    rng: np.random.Generator, shape: tuple[int, ...], phase_deg: float, gain_db: float
) -> np.ndarray:
    """Gains whose phases and decibels are Gaussian, with these standard deviations."""
    phase = np.radians(rng.normal(0, phase_deg, shape))
    return 10 ** (rng.normal(0, gain_db, shape) / 20) * np.exp(1j * phase)


def with_sensor_errors(
    rng: np.random.Generator, snapshots: np.ndarray, phase_deg: float = 3, gain_db: float = 0.3
) -> np.ndarray:
    """Each capture as heard through its own random gains; by default those of a decent array."""
    return snapshots * random_gains(rng, snapshots.shape[:-1], phase_deg, gain_db)[..., None]
