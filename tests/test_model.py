"""Signals, likelihoods, the bound and the metric, each against an independent calculation."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import blindarray as ba
from blindarray.model import likelihood
from blindarray.model.metrics import wrap

ARRAY, AZIMUTH = ba.uca(9), np.radians([40, 130, 250])


@pytest.mark.parametrize("rho", [0, 0.6, 1])
def test_snapshots_have_the_papers_covariance(rho):
    power = np.array([0.5, 0.3, 0.2])
    sources = np.sqrt(np.outer(power, power)) * np.array(
        [[1, rho, rho**2], [rho, 1, rho], [rho**2, rho, 1]]
    )
    scene = ba.simulate(
        ARRAY, azimuth=AZIMUTH, power=power, correlation=rho, snr_db=3, n_snapshots=50_000, rng=0
    )
    steering = ARRAY.steering(AZIMUTH)
    expected = steering @ sources @ steering.conj().T + 10**-0.3 * np.eye(9)
    np.testing.assert_allclose(scene.source_covariance, sources, atol=1e-12)
    np.testing.assert_allclose(ba.sample_covariance(scene.snapshots), expected, atol=0.04)


def test_the_scenario_is_seeded_and_spans_nine_decibels():
    scene, again = (ba.simulate(ARRAY, 3, batch=(50, 40), n_snapshots=2, rng=1) for _ in "12")
    assert (scene.snapshots == again.snapshots).all()
    assert scene.snapshots.shape == (50, 40, 9, 2)
    np.testing.assert_allclose(scene.power.sum(-1), 1)
    assert 8.5 < np.ptp(10 * np.log10(scene.power), axis=-1).max() < 9


@pytest.mark.parametrize("n_snapshots", [4, 30])
def test_the_stream_has_the_statistics_of_real_snapshots(n_snapshots):
    common = {"n_snapshots": n_snapshots, "batch": 3000, "rng": 0}
    drawn = next(ba.stream(ARRAY, 3, snr_db=(5, 5), correlation=(0.5, 0.5), **common)).matrix
    made = ba.sample_covariance(
        ba.simulate(ARRAY, 3, snr_db=5, correlation=0.5, **common).snapshots
    )
    levels = [np.linalg.eigvalsh(matrix).mean(0) for matrix in (drawn, made)]
    np.testing.assert_allclose(*levels, rtol=0.04, atol=1e-9)


def test_the_likelihood_is_the_gaussian_density():
    scene = ba.simulate(ARRAY, azimuth=AZIMUTH, correlation=0.5, n_snapshots=7, rng=0)
    model = likelihood.model_covariance(ARRAY.steering(AZIMUTH), scene.source_covariance, 0.02)
    real = np.block([[model.real, -model.imag], [model.imag, model.real]]) / 2
    parts = np.concatenate([scene.snapshots.real, scene.snapshots.imag]).T
    expected = -multivariate_normal(cov=real).logpdf(parts).mean() - 9 * np.log(np.pi)
    cost = likelihood.negative_log_likelihood(model, ba.sample_covariance(scene.snapshots))
    assert cost == pytest.approx(expected)


@pytest.mark.parametrize("azimuth", [[0.7, 2.3], [0.7, 5.0], [3.5, 5.0]])
def test_the_concentrated_form_is_the_minimum_over_powers(azimuth):
    sample = ba.sample_covariance(ba.simulate(ARRAY, azimuth=[0.7, 2.3], snr_db=0, rng=0).snapshots)
    steering = ARRAY.steering(azimuth)

    def cost(x):
        factor = np.array([[x[0], 0], [x[1] + 1j * x[2], x[3]]])
        model = likelihood.model_covariance(steering, factor @ factor.conj().T, np.exp(x[4]))
        return likelihood.negative_log_likelihood(model, sample)

    brute = minimize(cost, [0.5, 0.1, 0.1, 0.5, 0]).fun
    assert likelihood.concentrated_likelihood(steering, sample) == pytest.approx(brute, abs=1e-6)


def test_deterministic_ml_is_the_least_squares_residual():
    snapshots, steering = ba.simulate(ARRAY, 3, rng=0).snapshots, ARRAY.steering([1.0, 2.0])
    residual = np.linalg.lstsq(steering, snapshots)[1].mean()
    cost = likelihood.deterministic_likelihood(steering, ba.sample_covariance(snapshots))
    assert cost == pytest.approx(residual)


@pytest.mark.parametrize("rho", [0, 0.7, 1])
@pytest.mark.parametrize("with_elevation", [False, True])
def test_the_bound_inverts_a_numerical_fisher_matrix(rho, with_elevation):
    array = ba.Array(np.random.default_rng(0).normal(size=(7, 3)))
    sources = np.array([[0.6, 0.45j * rho], [-0.45j * rho, 0.3375]])

    def model(x):
        signal = np.array([[x[0], x[1] + 1j * x[2]], [x[1] - 1j * x[2], x[3]]])
        steering = array.steering(x[5:7], x[7:] if with_elevation else 0)
        return likelihood.model_covariance(steering, signal, x[4])

    truth = np.array(
        [0.6, 0, 0.45 * rho, 0.3375, 0.2, 1.0, 1.4, 0.3, 0.6][: 7 + 2 * with_elevation]
    )
    slopes = [(model(truth + h) - model(truth - h)) / 2e-6 for h in 1e-6 * np.eye(len(truth))]
    whitened = np.linalg.solve(model(truth), np.array(slopes))
    fisher = 50 * np.einsum("iab,jba->ij", whitened, whitened).real
    elevation = truth[7:] if with_elevation else None
    bound = ba.cramer_rao_bound(array, truth[5:7], sources, 0.2, 50, elevation=elevation)
    np.testing.assert_allclose(bound, np.sqrt(np.diag(np.linalg.inv(fisher)))[5:], rtol=1e-5)


def test_the_metric_wraps():
    assert np.degrees(ba.rmspe(np.radians([359]), np.radians([1]))) == pytest.approx(2)
    errors = ba.angle_errors(np.radians([100, 359]), np.radians([1, 103]))
    np.testing.assert_allclose(np.degrees(errors), [-2, -3])


@given(st.lists(st.tuples(st.floats(-7, 7), st.floats(-7, 7)), min_size=1, max_size=5))
def test_the_metric_finds_the_best_of_all_assignments(pairs):
    estimate, truth = np.array(pairs).T
    brute = min(np.sqrt(np.mean(wrap(np.array(p) - truth) ** 2)) for p in permutations(estimate))
    assert ba.rmspe(estimate, truth) == pytest.approx(brute, abs=1e-9)
