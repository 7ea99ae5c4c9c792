"""What training adds to the compact encoder, and what ``calibrate`` learns."""

from functools import cache, partial

import numpy as np
import torch

import blindarray as ba
from blindarray import mbd
from blindarray.mbd.compact_encoder import CompactEncoder
from experiments.comparison import CIRCLE, SEED, draw, error, score
from experiments.decisions import ARRAYS
from experiments.scenes import random_gains
from experiments.sweep import Sweep, grid, main


class ByHand(CompactEncoder):
    """The same moves by a written rule: go where least misfit is promised, in plain steps."""

    def _think(self, seen, notes=None):
        promised = seen.features[..., 6].double()  # the log misfit that the bold step promises
        half, zero = torch.full_like(promised, 0.5), torch.zeros_like(promised)
        return torch.stack([half, half, zero, zero, -promised], 2)


@cache
def _model(name: str) -> mbd.Model:
    model = mbd.pretrained("compact") if name == "trained" else mbd.Model(CIRCLE, 3)
    if name == "by_hand":
        model.encoder = ByHand(CIRCLE, 3, diagonal=False)
    return model


def _encode(name, data, array, n_sources):
    return _model(name).locate(data)


def _draw_drift(rng, n_trials, *, array, n_captures):
    """For each trial: an array with random phases, captures to learn from, and scenes to test."""
    nominal, trials = ARRAYS[array], []
    for _ in range(n_trials):
        true = ba.Array(nominal.positions, gains=random_gains(rng, (nominal.n_sensors,), 1e4, 2))
        captures = ba.simulate(true, 3, batch=n_captures, rng=rng).snapshots
        trials.append((nominal, true, captures, ba.simulate(true, 3, batch=100, rng=rng)))
    return trials


def _calibrated(trials) -> dict[str, np.ndarray]:
    rows = []
    for nominal, true, captures, scene in trials:
        try:
            learned = ba.calibrate(captures, nominal, 3)
        except ValueError:
            learned = nominal
        errors = (error(ba.locate, (scene, array)) for array in (nominal, learned, true))
        rows.append([*map(np.median, errors), learned is nominal])
    names = ("before", "after", "perfect", "refused")
    return dict(zip(names, np.array(rows).T, strict=True))


def _summarise_drift(before, after, perfect, refused) -> dict[str, float]:
    ratio = (after / perfect)[refused == 0]
    medians = {"before": before, "after": after, "perfect": perfect, "ratio": ratio}
    return {name: np.median(values) for name, values in medians.items()} | {
        "worst_ratio": ratio.max(),
        "refused": refused.mean(),
    }


SWEEPS = [
    Sweep(
        "compact_learning",
        grid(snr_db=[20], correlation=[0.0, 1.0]),
        draw,
        {
            name: partial(error, partial(_encode, name))
            for name in ("untrained", "by_hand", "trained")
        },
        score,
        seed=SEED,
    ),
    Sweep(
        "calibration",
        grid(array=["circle of 9", "scattered 8"], n_captures=[20, 50, 200]),
        _draw_drift,
        {"calibrate": _calibrated},
        _summarise_drift,
        n_trials=15,
        slice_trials=1,
        seed=SEED,
    ),
]

if __name__ == "__main__":
    main()
