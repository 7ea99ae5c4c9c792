"""Build the wheel, install it outside the checkout, and run the README's example and each model."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

SHIPPED = """
from pathlib import Path

import numpy as np

import blindarray as ba
from blindarray import mbd, recordings

assert Path(ba.__file__).resolve().is_relative_to(Path.cwd().resolve()), ba.__file__
recordings.is_downloaded()  # reads the registry, which must be in the wheel
array = ba.uca(9)
scene = ba.simulate(array, azimuth=np.radians([40, 130, 250]), batch=20, rng=0)
for name in ["compact", "paper-full-ml", "paper-diag-ml", "paper-diag-cov"]:
    found = mbd.pretrained(name).locate(scene.snapshots)
    error = np.degrees(np.median(ba.rmspe(found.azimuth, scene.azimuth)))
    print(f"{name}: median error {error:.2f} degrees")
    assert error < 10, name
"""


def main() -> None:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0]
    pip = [sys.executable, "-m", "pip", "--quiet"]
    for old in ROOT.glob("dist/*.whl"):
        old.unlink()
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", ROOT / "dist", ROOT], check=True)
    (wheel,) = ROOT.glob("dist/*.whl")
    with tempfile.TemporaryDirectory() as folder:
        # The dependencies come from this environment; the package, first on the path, does not.
        subprocess.run([*pip, "install", "--no-deps", "--target", folder, wheel], check=True)
        environment = os.environ | {"PYTHONPATH": folder, "MPLBACKEND": "agg"}
        for code in (example, SHIPPED):
            subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    main()
