"""Time every narrowband function at the usual size, and at ten times each dimension.

Also measured, each in a new process: the import, the first call, and a very large batch.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import blindarray as ba
from blindarray import mbd
from experiments.bench import ONE_THREAD, seconds
from experiments.sweep import write_table

SEED, N_SOURCES = 0, 3
# Sensors, snapshots and captures. The circle grows with its sensors, so its spacing stays the same.
SIZES = {
    "one capture": (9, 100, ()),
    "batch of 100": (9, 100, 100),
    "batch of 1000": (9, 100, 1000),
    "1000 snapshots": (9, 1000, ()),
    "90 sensors": (90, 100, ()),
}
ESTIMATORS = ["locate", "maximum_likelihood", "music", "bartlett", "capon", "spice", "l1_svd"]

FIRST_CALL = """
import json, time
start = time.process_time()
import blindarray as ba
imported = time.process_time()
ba.locate(ba.simulate(ba.uca(9), 3, rng=0).snapshots, ba.uca(9), 3)
print(json.dumps([imported - start, time.process_time() - imported]))
"""
LARGE_BATCH = """
import json, resource, time
import numpy as np
import blindarray as ba
array, snapshots = ba.uca(9), np.empty((100, 1000, 9, 100), complex)
for seed, part in enumerate(snapshots):
    part[:] = ba.simulate(array, 3, batch=1000, rng=seed).snapshots
wall, processor = time.perf_counter(), time.process_time()
ba.locate(snapshots, array, 3)
wall, processor = time.perf_counter() - wall, time.process_time() - processor
peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([wall, processor / wall, (peak - snapshots.nbytes) / 1e9]))
"""


def calls(n_sensors, n_snapshots, batch):
    array = ba.uca(n_sensors, n_sensors / 9)
    draw = partial(ba.simulate, array, N_SOURCES, n_snapshots=n_snapshots, batch=batch, rng=SEED)
    scene = draw()
    data, truth = scene.snapshots, (scene.source_covariance, scene.noise_power, n_snapshots)
    yield "simulate", draw
    for name in ESTIMATORS:
        yield name, partial(getattr(ba, name), data, array, N_SOURCES)
    yield "locate, counting", partial(ba.locate, data, array)
    yield "locate, elevation", partial(ba.locate, data, array, N_SOURCES, elevation=True)
    yield "root_music", partial(ba.root_music, data, ba.ula(n_sensors), N_SOURCES)
    yield "mdl", partial(ba.mdl, data, array)
    yield "cramer_rao_bound", partial(ba.cramer_rao_bound, array, scene.azimuth, *truth)
    yield "rmspe", partial(ba.rmspe, scene.azimuth + 0.1, scene.azimuth)
    compact = mbd.train(data, array, N_SOURCES, start_from=mbd.pretrained("compact"), steps=0)
    yield "compact encoder", partial(compact.locate, data)
    if n_sensors == 9:
        yield "paper's encoder", partial(mbd.pretrained("paper-full-ml").locate, data)
    captures = draw(batch=batch or 200).snapshots
    yield (
        "calibrate (200 captures, or the batch)",
        partial(ba.calibrate, captures, array, N_SOURCES),
    )


def _in_new_process(code, environment):
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))


def main() -> None:
    rows = {}
    for size, settings in SIZES.items():
        for name, call in calls(*settings):
            milliseconds = 1e3 * seconds(call, repeats=1 if settings[2] == 1000 else 2)
            rows.setdefault(name, {"function": name})[size] = milliseconds
    print(write_table("bench_sizes", rows.values(), seed=SEED).round(2).to_string(index=False))

    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
        (_, compiling), (importing, cached) = (_in_new_process(FIRST_CALL, fresh) for _ in "12")
    every_core = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    wall, cores, gigabytes = _in_new_process(LARGE_BATCH, every_core)
    figures = {
        "import blindarray (s)": importing,
        "very first locate, which compiles (s)": compiling,
        "first locate of a later process (s)": cached,
        "locate on 100,000 captures (s)": wall,
        "cores busy meanwhile": cores,
        "memory beyond the input meanwhile (GB)": gigabytes,
    }
    rows = [{"what": what, "value": value} for what, value in figures.items()]
    print(write_table("bench_process", rows, seed=SEED).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
