"""``locate_wideband`` and pyroomacoustics in simulated rooms: ``data/wideband_rooms.csv``."""

from functools import partial

import numpy as np
import pyroomacoustics as pra

import blindarray as ba
from experiments.rooms import ARRAYS, SAMPLE_RATE, SOUNDS, room
from experiments.sweep import Sweep, grid, main


def peer(samples, sample_rate, positions, n_sources, *, method, band, elevation=False):
    """Azimuths by pyroomacoustics, which repeats one if it finds too few peaks."""
    array, frame = ba.Array(positions), 512
    search = {"azimuth": array.grid(181 if array.is_line else 360)}
    if elevation and not array.is_line:
        search = {"azimuth": array.grid(120), "colatitude": np.radians(range(30, 91, 10)), "dim": 3}
    spectra = pra.transform.stft.analysis(samples.T, frame, frame // 2, win=pra.hann(frame))
    estimator = pra.doa.algorithms[method](
        array.positions.T, sample_rate, frame, num_src=n_sources, **search
    )
    estimator.locate_sources(spectra.transpose(2, 1, 0), freq_range=band)
    return np.resize(estimator.azimuth_recon, n_sources)


# Each peer has the best of three bands (0.5 to 4, 0.5 to 7.9 and 2.5 to 7.9 kHz) on other seeds.
PEERS = {
    "music": partial(peer, method="MUSIC", band=[2500, 7900]),
    "norm_music": partial(peer, method="NormMUSIC", band=[500, 7900]),
    "norm_music_elevation": partial(peer, method="NormMUSIC", band=[500, 7900], elevation=True),
    "srp": partial(peer, method="SRP", band=[500, 7900]),
}


def draw(rng, n_trials, *, array, sound, n_sources):
    return [room(rng, ARRAYS[array], n_sources, SOUNDS[sound]) for _ in range(n_trials)]


def errors(scenes, estimator):
    found = [estimator(s.samples, SAMPLE_RATE, s.positions, len(s.azimuth)) for s in scenes]
    return {"error": np.degrees(np.abs(ba.angle_errors(found, [s.azimuth for s in scenes])))}


def ours(scenes):
    counts = [ba.locate_wideband(s.samples, SAMPLE_RATE, s.positions).n_resolved for s in scenes]
    outcomes = errors(scenes, lambda *arguments: ba.locate_wideband(*arguments).azimuth)
    return outcomes | {"counted": np.equal(counts, len(scenes[0].azimuth))}


def summarise(error, counted=np.nan):
    return {
        "within_5": np.mean(error <= 5),
        "median": np.median(error),
        "counted": np.mean(counted),
    }


POINTS = [  # MUSIC needs more microphones than sources
    point
    for point in grid(array=ARRAYS, sound=SOUNDS, n_sources=[1, 2, 3])
    if point["n_sources"] < len(ARRAYS[point["array"]])
]
METHODS = {"locate_wideband": ours} | {n: partial(errors, estimator=e) for n, e in PEERS.items()}
SWEEPS = [Sweep("wideband_rooms", POINTS, draw, METHODS, summarise, n_trials=20, slice_trials=2)]

if __name__ == "__main__":
    main()
