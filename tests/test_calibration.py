"""Gains that were planted are recovered, and gains that cannot be are refused."""

import numpy as np
import pytest

import blindarray as ba
from blindarray import mbd
from experiments.scenes import random_gains

CIRCLE, LINE = ba.uca(9), ba.ula(8)
IRREGULAR = ba.Array(np.random.default_rng(1).uniform(-1.2, 1.2, (8, 2)))


def drifted(array):
    gains = random_gains(np.random.default_rng(0), (array.n_sensors,), 1000, 2)
    return ba.Array(array.positions, gains=gains)


def gain_error(learned, true, live=slice(None)):
    ratio = (learned.gains / true.gains)[live]
    return np.abs(ratio / ratio.mean() - 1).max()


@pytest.mark.parametrize(
    ("array", "k", "rho"), [(CIRCLE, 3, 0), (CIRCLE, 3, 1), (CIRCLE, 1, 0), (IRREGULAR, 3, 0)]
)
def test_random_phases_are_learned_without_labels(array, k, rho):
    true = drifted(array)
    captures = ba.simulate(true, k, correlation=rho, batch=200, rng=1).snapshots
    learned = ba.calibrate(captures, array, k)
    assert gain_error(learned, true) < 0.005
    assert gain_error(ba.calibrate(captures, learned, k), true) < 0.005


def test_every_estimator_takes_the_learned_gains():
    true = drifted(CIRCLE)
    learned = ba.calibrate(ba.simulate(true, 2, batch=100, rng=1).snapshots, CIRCLE, 2)
    scene = ba.simulate(true, azimuth=[1.0, 4.0], power=[1, 1], rng=2)
    model = mbd.train(scene.snapshots, learned, 2, start_from=mbd.pretrained("compact"), steps=1)
    methods = (ba.locate, ba.music, ba.bartlett, ba.capon, ba.spice, ba.l1_svd)
    for found in [
        *(f(scene.snapshots, learned, 2) for f in methods),
        model.locate(scene.snapshots),
    ]:
        assert np.degrees(ba.rmspe(found.azimuth, scene.azimuth)) < 2


def test_a_dead_channel_is_left_alone():
    true, live = drifted(CIRCLE), np.arange(9) != 4
    captures = ba.simulate(true, 2, batch=100, rng=1).snapshots * live[:, None]
    learned = ba.calibrate(captures, CIRCLE, 2)
    assert learned.gains[4] == 1
    assert gain_error(learned, true, live) < 0.005


@pytest.mark.parametrize("array", [CIRCLE, LINE])
def test_one_capture_at_a_known_angle_is_enough(array):
    true = drifted(array)
    capture = ba.simulate(true, azimuth=1.1, rng=0).snapshots
    assert gain_error(ba.calibrate(capture, array, 1, reference=1.1), true) < 0.03


@pytest.mark.parametrize(
    ("array", "azimuth", "cause"),
    [
        (LINE, np.linspace(0.3, 2.8, 60)[:, None], "phase ramp"),
        (CIRCLE, np.tile([0.7, 2.3, 4.4], (60, 1)), "never move"),
        (CIRCLE, [[0.7]], "never move"),
        (CIRCLE, np.linspace(0, 0.17, 60)[:, None], "move too little"),
        (CIRCLE, np.tile([[0.7], [2.9]], (30, 1)), "move too little"),
    ],
)
def test_undetermined_gains_ask_for_a_reference(array, azimuth, cause):
    captures = ba.simulate(drifted(array), azimuth=azimuth, rng=0).snapshots
    with pytest.raises(ValueError, match=f"{cause}.*reference="):
        ba.calibrate(captures, array, np.shape(azimuth)[1])


def test_other_refusals():
    captures = ba.simulate(CIRCLE, 1, batch=30, rng=0).snapshots
    with pytest.raises(ValueError, match="check the geometry"):
        ba.calibrate(captures[:, [0, 1, 5, 3, 4, 2, 6, 7, 8]], CIRCLE, 1)
    with pytest.raises(ValueError, match="radians"):
        ba.calibrate(captures[0], CIRCLE, 1, reference=40)
    with pytest.raises(ValueError, match="no gains agree"):
        ba.calibrate(captures, CIRCLE, 1, reference=1.0)
    with pytest.raises(ValueError, match="noise"):
        ba.calibrate(ba.simulate(CIRCLE, 0, rng=0).snapshots, CIRCLE, 1, reference=1.0)
