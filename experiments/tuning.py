"""The small searches that set the baselines' settings, on scenes that no reported figure uses.

A setting's merit is the geometric mean of its RMSPE and its median error over four conditions.
RMSPE alone would trade any bias for one outlier fewer. Labels serve this choice, never training.
"""

import argparse

import numpy as np

import blindarray as ba
from experiments.comparison import draw, error
from experiments.sweep import write_table

SEED, N_TRIALS = 7, 1000
CONDITIONS = [(0, 0.0), (10, 0.0), (20, 0.0), (20, 1.0)]  # SNR in dB, correlation
N_NETWORKS, NETWORK_STEPS = 8, 600


def merit(estimator, **options) -> dict[str, float]:
    rng = np.random.default_rng(SEED)
    trials = [draw(rng, N_TRIALS, snr_db=snr, correlation=rho) for snr, rho in CONDITIONS]
    errors = np.array([error(estimator, each, **options) for each in trials])
    rmspe = np.exp(np.log((errors**2).mean(axis=1)).mean() / 2)
    median = np.exp(np.log(np.median(errors, axis=1)).mean())
    return {"rmspe": rmspe, "median": median, "merit": np.sqrt(rmspe * median)}


def penalties():
    for penalty in (0.125, 0.25, 0.35, 0.5, 0.7, 1.0, 2.0):
        yield {"penalty": penalty} | merit(ba.l1_svd, penalty=penalty)


def networks():
    from experiments.spectrum_network import spectrum_network, train

    rng = np.random.default_rng(SEED)
    for _ in range(N_NETWORKS):
        settings = {
            "rate": rng.choice([0.003, 0.01, 0.03]).item(),
            "penalty": rng.choice([0.0, 0.003, 0.01, 0.03]).item(),
            "width": rng.choice([16, 32]).item(),
            "with_capon": rng.choice([False, True]).item(),
        }
        yield settings | merit(spectrum_network, network=train(NETWORK_STEPS, **settings))


SEARCHES = {"l1_svd": penalties, "spectrum_network": networks}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=SEARCHES)
    name = parser.parse_args().method
    command = f"python -m experiments.tuning {name}"
    print(write_table(f"tuning_{name}", list(SEARCHES[name]()), seed=SEED, command=command))
