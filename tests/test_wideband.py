import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blindarray as ba
from blindarray import recordings
from blindarray.model.arrays import direction
from experiments import rooms
from experiments.wideband import SWEEPS

RATE = rooms.SAMPLE_RATE
SQUARE = rooms.ARRAYS["square, 6 cm"]
ARRAYS = rooms.ARRAYS | {
    "upright plane": np.array([[x, 0, z] for x in (0, 0.05, 0.1) for z in (0, 0.05, 0.1)]),
    "line at 20 degrees": np.outer([0, 0.04, 0.1, 0.19], direction(np.radians(20))),
}


def open_air(positions, degrees, sound=rooms.speech, *, up=0, rate=RATE, speed=343.0, noise=0.1):
    """Two seconds of plane waves, delayed exactly."""
    rng = np.random.default_rng(0)
    sources = np.fft.rfft([sound(rng, 2 * RATE) for _ in degrees])
    lead = positions @ direction(np.radians(degrees), np.radians(up)).T / speed
    turns = np.exp(2j * np.pi * lead[..., None] * np.fft.rfftfreq(2 * RATE, 1 / rate))
    samples = np.fft.irfft((turns * sources).sum(axis=1))
    return samples + noise * rng.normal(size=samples.shape)


def worst(found, degrees):
    return np.degrees(np.abs(ba.angle_errors(found.azimuth, np.radians(degrees)))).max()


@pytest.mark.recordings
@pytest.mark.parametrize("turn", range(4))
def test_16_of_the_18_measured_talkers_are_within_5_degrees(turn):
    errors = []
    for room in map(recordings.talkers, recordings.TALKERS):
        samples = np.roll(room.samples, turn, axis=0)
        found = ba.locate_wideband(samples, room.sample_rate, room.positions, len(room.azimuth))
        errors.extend(ba.angle_errors(found.azimuth, room.azimuth + turn * np.pi / 2))
    assert len(errors) == 18
    assert (np.abs(errors) < np.radians(5)).sum() >= 16


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("sound", rooms.SOUNDS)
def test_two_sources_in_open_air(name, sound):
    samples = open_air(ARRAYS[name], [63, 127], rooms.SOUNDS[sound])
    found = ba.locate_wideband(samples, RATE, ARRAYS[name], 2)
    assert worst(found, [63, 127]) < {"speech": 2, "hiss": 5}[sound]


def test_talkers_in_simulated_rooms():
    rng, errors = np.random.default_rng(99), []
    for positions in rooms.ARRAYS.values():
        for n_sources in (1, 2):
            scene = rooms.room(rng, positions, n_sources)
            found = ba.locate_wideband(scene.samples, RATE, positions, n_sources)
            errors.extend(ba.angle_errors(found.azimuth, scene.azimuth))
    assert np.mean(np.abs(errors) < np.radians(5)) > 0.85


def test_the_table_is_current():
    SWEEPS[0].check(points=[8], atol=0.05)


@pytest.mark.parametrize("degrees", [[0], [359.8, 170], [350, 20, 200]])
def test_talkers_are_counted_once_each(degrees):
    circle = ARRAYS["circle of 8, 20 cm"]
    found = ba.locate_wideband(open_air(circle, degrees), RATE, circle)
    assert found.n_resolved == len(degrees)
    assert worst(found, degrees) < 1


def test_more_talkers_than_microphones():
    degrees = [10, 80, 150, 220, 290]
    assert worst(ba.locate_wideband(open_air(SQUARE, degrees), RATE, SQUARE, 5), degrees) < 3


@pytest.mark.parametrize("name", ARRAYS)
def test_noise_alone_is_no_source(name):
    noise = np.random.default_rng(1).normal(size=(len(ARRAYS[name]), RATE))
    assert ba.locate_wideband(noise, RATE, ARRAYS[name]).azimuth.shape == (0,)
    asked = ba.locate_wideband(noise, RATE, ARRAYS[name], 2)
    assert asked.n_resolved == 0
    assert np.isfinite(asked.azimuth).sum() == 2


def test_a_source_that_is_not_there_is_unresolved():
    found = ba.locate_wideband(open_air(SQUARE, [40]), RATE, SQUARE, 2)
    assert found.n_resolved == 1
    assert np.degrees(found.azimuth[0]) == pytest.approx(40, abs=1)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_steady_tone(noise):
    samples = open_air(
        SQUARE, [40], lambda _, n: np.sin(2 * np.pi * 440 / RATE * np.arange(n)), noise=noise
    )
    assert worst(ba.locate_wideband(samples, RATE, SQUARE), [40]) < 1


@pytest.mark.parametrize(
    ("name", "up"),
    [("circle of 8, 20 cm", 50), ("scattered 6, 45 cm", -25), ("upright plane", -25)],
)
def test_elevation(name, up):
    samples = open_air(ARRAYS[name], [70], up=up)
    found = ba.locate_wideband(samples, RATE, ARRAYS[name], 1, elevation=True)
    np.testing.assert_allclose(np.degrees([found.azimuth, found.elevation]), [[70], [up]], atol=1)


@pytest.mark.parametrize(
    ("rate", "speed", "size"), [(8000, 343, 1), (44100, 343, 1), (96000, 1480, 3), (100, 343, 300)]
)
def test_other_rates_and_media(rate, speed, size):
    samples = open_air(size * SQUARE, [200], rate=rate, speed=speed)
    assert worst(ba.locate_wideband(samples, rate, size * SQUARE, 1, speed=speed), [200]) < 1


@settings(max_examples=12)
@given(st.floats(0, 360), st.integers(-12, 12), st.permutations(range(4)), st.floats(-9, 9))
def test_scale_offset_order_and_origin_do_not_matter(degrees, exponent, order, shift):
    samples = open_air(SQUARE, [degrees])
    changed = 10.0**exponent * (samples * [[1], [0.5], [2], [1]] + shift)
    assert worst(ba.locate_wideband(changed[order], RATE, SQUARE[order] + shift), [degrees]) < 1


def test_integers_digital_silence_and_a_dead_channel():
    circle = ARRAYS["circle of 8, 20 cm"]
    samples = open_air(circle, [40, 130])
    samples = np.pad(32767 * samples / np.abs(samples).max(), [(0, 0), (9 * RATE, RATE)])
    samples[3] = 0
    found = ba.locate_wideband(samples.astype(np.int16), RATE, circle)
    assert worst(found, [40, 130]) < 1
    assert list(np.flatnonzero(found.dead_sensors)) == [3]


def test_ten_minutes_take_little_memory_and_a_late_talker_is_found():
    samples = np.tile(open_air(SQUARE, [40]).astype(np.float32), 300)
    samples[:, -60 * RATE :] = np.tile(open_air(SQUARE, [130]), 30)
    tracemalloc.start()
    found = ba.locate_wideband(samples, RATE, SQUARE, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert worst(found, [40, 130]) < 2
    assert peak < 100e6


NOISE = np.random.default_rng(2).normal(size=(4, 4000))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signals": NOISE.T}, r"\(4, T\), got \(4000, 4\)"),
        ({"signals": NOISE + 0j}, "use locate"),
        ({"signals": NOISE * [[1], [np.nan], [1], [1]]}, "channel 1 contains NaN"),
        ({"signals": NOISE * [[1], [1], [np.inf], [1]]}, "channel 2 contains infinity"),
        ({"signals": 0 * NOISE}, "all zeros"),
        ({"signals": NOISE * [[1], [0], [0], [0]]}, "2 channels"),
        ({"signals": NOISE[:, :500]}, "1280 samples"),
        ({"positions": 100 * SQUARE}, "in metres"),
        ({"positions": np.outer(range(4), [0, 0, 0.05])}, "vertical line"),
        ({"positions": np.outer(range(4), [0.05, 0]), "elevation": True}, "elevation"),
        ({"positions": ba.uca(65).positions, "signals": np.ones((65, 9))}, "64 microphones"),
        ({"sample_rate": 16}, "in hertz"),
        ({"sample_rate": None}, "sample_rate"),
        ({"speed": -1}, "speed"),
        ({"n_sources": 0}, "from 1 to 8"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        ba.locate_wideband(**{"signals": NOISE, "sample_rate": RATE, "positions": SQUARE} | change)
