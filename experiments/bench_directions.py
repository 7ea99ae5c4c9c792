"""Time the direction finders against doa_py and cvxpy, on the paper's scenario at 20 dB.

Peers take one capture at a time, so their cost per capture is the same in a batch. The errors are
of both sides on the captures that the peer was timed on.
"""

from functools import partial

import numpy as np

import blindarray as ba
from blindarray.baselines.sparse import PENALTY
from experiments import peers
from experiments.bench import seconds
from experiments.sweep import write_table

SEED, N_SOURCES, ROUNDS = 0, 3, 3
ARRAY = ba.uca(9)
AZIMUTH = ARRAY.grid(1200)
STEERING = ARRAY.steering(AZIMUTH)


def _doa_py(method, snapshots):
    return method(snapshots, ARRAY, N_SOURCES, AZIMUTH)


def _cvxpy(method, *settings):
    return lambda y: peers.highest_peaks(method(y, STEERING, *settings)[1], AZIMUTH, N_SOURCES)


# Our method, the peer, its call, and how many captures the peer and our batch take in a round.
RACES = [
    ("music", "doa_py MUSIC", partial(_doa_py, peers.doa_py_music), 200, 2000),
    ("locate", "doa_py OMP", partial(_doa_py, peers.doa_py_omp), 40, 1000),
    ("spice", "cvxpy with Clarabel", _cvxpy(peers.cvxpy_spice), 1, 200),
    ("l1_svd", "cvxpy with Clarabel", _cvxpy(peers.cvxpy_l1_svd, N_SOURCES, PENALTY), 2, 200),
]


def race(name, peer_name, peer, n_single, n_batch):
    scene = ba.simulate(ARRAY, N_SOURCES, batch=n_batch, rng=SEED)
    method = partial(getattr(ba, name), array=ARRAY, n_sources=N_SOURCES)
    method(scene.snapshots[0])  # the first call may compile or import
    theirs, ours, times = [], [], []
    # The contestants take turns, so that a busy spell on the machine slows them alike.
    for captures in np.split(scene.snapshots[: ROUNDS * n_single], ROUNDS):
        calls = (
            (lambda y=captures: theirs.extend(map(peer, y)), n_single),
            (lambda y=captures: ours.extend(method(each).azimuth for each in y), n_single),
            (lambda: method(scene.snapshots), n_batch),
        )
        times.append([1e3 * seconds(call, repeats=1) / count for call, count in calls])
    peer_ms, single_ms, batch_ms = np.median(times, axis=0)
    errors = np.degrees(ba.rmspe([ours, theirs], scene.azimuth[: len(ours)]))
    for mode, ms in (("single", single_ms), ("batch", batch_ms)):
        yield {
            "method": name,
            "mode": mode,
            "peer": peer_name,
            "ms": ms,
            "peer_ms": peer_ms,
            "ratio": peer_ms / ms,
            "median_error": np.median(errors[0]),
            "peer_median_error": np.median(errors[1]),
        }


def main() -> None:
    rows = [row for settings in RACES for row in race(*settings)]
    print(write_table("bench_directions", rows, seed=SEED).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
