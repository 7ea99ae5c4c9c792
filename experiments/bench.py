"""Run each ``experiments/bench_*.py``, or some: ``python -m experiments.bench wideband``."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time that ``call`` takes; the first run also warms any caches."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    folder = Path(__file__).parent
    areas = sorted(path.stem.removeprefix("bench_") for path in folder.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(areas):
        raise SystemExit(f"No benchmark {', '.join(unknown)}; there are {', '.join(areas)}.")
    for area in sys.argv[1:] or areas:
        print(f"== {area}", flush=True)
        # A process each, so that one benchmark's imports and threads cannot slow the next.
        command = [sys.executable, "-m", f"experiments.bench_{area}"]
        subprocess.run(command, cwd=folder.parent, env=os.environ | ONE_THREAD, check=True)


if __name__ == "__main__":
    main()
