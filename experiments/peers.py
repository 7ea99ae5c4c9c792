"""Other people's direction finders, on one capture from a circle, for tests and benchmarks."""

from functools import cache

import cvxpy as cp
import numpy as np
from doa_py import algorithm, arrays
from scipy.signal import find_peaks

import blindarray as ba

# doa_py takes a frequency, and this one makes the wavelength 1. Its steering vectors are the
# conjugates of ours.
FREQUENCY = 3e8


@cache
def _doa_py_circle(array):
    return arrays.UniformCircularArray(array.n_sensors, np.linalg.norm(array.centred[0]))


def highest_peaks(values, azimuth, count):
    points, found = find_peaks(np.pad(values, 1, mode="wrap"), height=0)
    return azimuth[np.resize(points[np.argsort(-found["peak_heights"])], count) - 1]


def doa_py_music(snapshots, array, n_sources, azimuth):
    circle = _doa_py_circle(array)
    values = algorithm.music(snapshots.conj(), n_sources, circle, FREQUENCY, azimuth, unit="rad")
    return highest_peaks(values, azimuth, n_sources)


def doa_py_omp(snapshots, array, n_sources, azimuth):
    circle = _doa_py_circle(array)
    return algorithm.omp(snapshots.conj(), n_sources, circle, FREQUENCY, azimuth, unit="rad")


def _stacked(matrix):
    return np.vstack([matrix.real, matrix.imag])


def _solve_dual(objective, dual, steering, limits, *constraints):
    """Maximise over Z with every |a^H Z| limited; the multipliers are the lengths of the rows.

    cvxpy solves the dual in real numbers far sooner than the primal or a complex form.
    """
    parts = [_stacked(turn * steering).T @ dual for turn in (1, 1j)]
    beams = cp.SOC(limits * np.ones(steering.shape[1]), cp.hstack(parts), axis=1)
    problem = cp.Problem(cp.Maximize(objective), [beams, *constraints])
    return problem.solve(solver=cp.CLARABEL), beams.dual_value[0]


def cvxpy_spice(snapshots, steering):
    """SPICE's least cost and its powers, as a second-order cone program.

    Its criterion is tr(C^-1 S) + tr(S^-1 C) - 2M for the sample covariance S. Splitting the root
    of S into a part for each azimuth and a part for the noise makes that a sum of norms.
    """
    sample = ba.sample_covariance(snapshots)
    inverse, root = np.linalg.inv(sample), _stacked(np.linalg.cholesky(sample))
    dual = cp.Variable(root.shape)
    price = np.sqrt(np.vecdot(steering, inverse @ steering, axis=0).real)
    match = cp.sum(cp.multiply(root, dual))
    noise = cp.norm(dual, "fro") <= np.sqrt(inverse.trace().real)
    cost, lengths = _solve_dual(match, dual, steering, price, noise)
    return 2 * cost - 2 * len(sample), lengths / price


def l1_svd_problem(snapshots, n_sources, penalty):
    """The Y and lambda of ``l1_svd_spectrum``."""
    n_sensors, n_snapshots = snapshots.shape
    vectors, lengths, _ = np.linalg.svd(snapshots / np.sqrt(n_snapshots), full_matrices=False)
    noise_power = np.mean(lengths[n_sources:] ** 2) / (1 - n_sources / n_snapshots)
    return (vectors * lengths)[:, :n_sources], penalty * np.sqrt(noise_power * n_sensors)


def cvxpy_l1_svd(snapshots, steering, n_sources, penalty):
    """l1-SVD's least cost and its powers."""
    target, weight = l1_svd_problem(snapshots, n_sources, penalty)
    dual = cp.Variable(_stacked(target).shape)
    fit = (np.linalg.norm(target) ** 2 - cp.sum_squares(_stacked(target) - dual)) / 2
    cost, lengths = _solve_dual(fit, dual, steering, weight)
    return cost, lengths**2
