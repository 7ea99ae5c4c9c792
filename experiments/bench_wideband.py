"""``locate_wideband`` against pyroomacoustics' MUSIC at its default band, from raw samples."""

import tracemalloc
from functools import partial

import numpy as np

import blindarray as ba
from experiments.bench import seconds
from experiments.rooms import ARRAYS, SAMPLE_RATE, room
from experiments.sweep import write_table
from experiments.wideband import peer

SEED = 0
CASES = [  # (array, seconds of sound)
    *((name, 6) for name in ARRAYS if len(ARRAYS[name]) > 2),
    ("circle of 32, 20 cm", 6),
    ("square, 6 cm", 60),
    ("square, 6 cm", 600),
]


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    rng, rows = np.random.default_rng(SEED), []
    arrays = ARRAYS | {"circle of 32, 20 cm": ba.uca(32, 0.1).centred}
    for name, duration in CASES:
        samples = np.tile(room(rng, arrays[name], 2, seconds=6).samples, duration // 6)
        arguments = (samples, SAMPLE_RATE, arrays[name], 2)
        calls = {
            "ours": partial(ba.locate_wideband, *arguments),
            "peer": partial(peer, *arguments, method="MUSIC", band=[500, 4000]),
        }
        row = {"array": name, "seconds_of_sound": duration}
        for who, call in calls.items():
            row[f"{who}_ms"] = 1e3 * seconds(call, repeats=9 if samples.size < 1e6 else 2)
            row[f"{who}_mb"] = peak_megabytes(call)
        rows.append(row | {"speedup": row["peer_ms"] / row["ours_ms"]})
    print(write_table("bench_wideband", rows, seed=SEED).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
