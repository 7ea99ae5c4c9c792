"""``locate`` on measured data with known answers."""

import numpy as np
import pytest
from scipy import signal

import blindarray as ba
from blindarray import recordings
from blindarray.model.arrays import direction

pytestmark = pytest.mark.recordings


@pytest.mark.parametrize("name", [name for name in recordings.TALKERS if name.startswith("one")])
@pytest.mark.parametrize("turn", range(4))
def test_one_talker_is_within_5_degrees(name, turn):
    room = recordings.talkers(name)
    hertz, _, cells = signal.stft(np.roll(room.samples, turn, 0), room.sample_rate, nperseg=512)
    snapshots = cells[:, (hertz >= 2000) & (hertz <= 3000)].reshape(4, -1)
    found = ba.locate(snapshots, ba.Array(room.positions, wavelength=343 / 2500), 1)
    assert abs(ba.angle_errors(found.azimuth, room.azimuth + turn * np.pi / 2)) < np.radians(5)


def test_the_three_radio_sources_are_within_1_degree():
    sky = recordings.lofar()
    found = ba.locate(sky.covariance, sky.array, 3, elevation=True)
    cosines = direction(sky.azimuth, sky.elevation) @ direction(found.azimuth, found.elevation).T
    assert np.degrees(np.arccos(cosines.max(axis=1))).max() < 1
