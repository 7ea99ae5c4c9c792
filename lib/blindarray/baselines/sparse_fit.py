r"""The one convex problem behind both SPICE and l1-SVD, solved by Newton steps on few atoms.

Over a noise power :math:`p_0 \ge 0` and source powers :math:`p_1, \dots, p_G \ge 0`, minimise

.. math:: \operatorname{tr}(T^H C^{-1} T) + \sum_g w_g p_g,
          \qquad C = (\text{floor} + p_0) I + \sum_{g \ge 1} p_g a_g a_g^H.

Few powers are non-zero at the optimum. Each step adds the azimuths where power would help most,
then minimises a quadratic model over those and the ones in use. About 15 steps reach the optimum,
which multiplicative updates over the whole grid approach only after many thousands.
"""

import warnings

import numpy as np

from blindarray.baselines.grid import Grid
from blindarray.model.captures import hermitian
from blindarray.model.types import ComplexArray, RealArray

# Stop when the cost is provably within this share of the optimum.
TOLERANCE = 1e-6
MAX_STEPS, MAX_HALVINGS = 500, 30


def fit_sparse(grid: Grid, target: ComplexArray, weights: RealArray, floor: RealArray) -> RealArray:
    """The best powers for targets ``(B, M, R)``, weights ``(B, 1 + G)`` and floors ``(B,)``."""
    n_items, n_sensors = target.shape[:2]
    # The noise has no steering vector; a row of zeros keeps its place.
    dictionary = np.pad(grid.steering.T, [(1, 0), (0, 0)])
    power = np.zeros(weights.shape)
    power[:, 0] = np.maximum(np.sqrt(_inner(target, target) / weights[:, 0]) - floor, 0)
    inverse = np.eye(n_sensors, dtype=complex) / (power[:, 0] + floor)[:, None, None]
    live = np.arange(n_items)
    for _ in range(MAX_STEPS):
        dual = inverse[live] @ target[live]
        fit, energy = _inner(target[live], dual), _inner(dual, dual)
        # The cost falls with more power wherever the gain exceeds 1.
        gain = np.column_stack([energy, grid.response(dual)]) / weights[live]
        cost = fit + np.vecdot(weights[live], power[live])
        shrink = 1 / np.sqrt(np.maximum(gain.max(axis=1), 1))
        unfinished = 2 * shrink * fit - shrink**2 * floor[live] * energy < (1 - TOLERANCE) * cost
        live, dual, gain, cost = (x[unfinished] for x in (live, dual, gain, cost))
        if not len(live):
            return power

        in_use, rows = power[live] > 0, np.arange(len(live))[:, None]
        best = 1 + grid.peaks(gain[:, 1:], 2 * n_sensors)
        in_use[rows, best] |= gain[rows, best] > 1
        in_use[:, 0] = True
        sizes = in_use.sum(axis=1)
        chosen = (~in_use).argsort(axis=1, kind="stable")[:, : sizes.max()]
        atoms, values = dictionary[chosen], power[live[:, None], chosen]
        prices = weights[live[:, None], chosen]
        slope = prices * (1 - gain[rows, chosen])
        step = _newton_step(_hessian(atoms, inverse[live], dual), slope, values, sizes)

        waiting = rows[:, 0]
        for _ in range(MAX_HALVINGS):
            items, trial = live[waiting], values[waiting] + step[waiting]
            model = (atoms[waiting].mT * trial[:, None]) @ atoms[waiting].conj()
            model += np.eye(n_sensors) * (trial[:, 0] + floor[items])[:, None, None]
            inverse[items], power[items[:, None], chosen[waiting]] = np.linalg.inv(model), trial
            reached = _inner(target[items], inverse[items] @ target[items])
            reached += np.vecdot(prices[waiting], trial)
            # Close to the optimum the promised fall is lost in rounding, and the step is safe.
            enough = cost * (1 + TOLERANCE / 100) + 0.2 * np.vecdot(slope, step)
            waiting = waiting[reached > enough[waiting]]
            if not len(waiting):
                break
            step[waiting] /= 2
    warnings.warn(f"the sparse fit of {len(live)} captures stopped short", stacklevel=2)
    return power


def _inner(left: ComplexArray, right: ComplexArray) -> RealArray:
    return np.vecdot(left, right).real.sum(axis=1)


def _hessian(atoms: ComplexArray, inverse: ComplexArray, dual: ComplexArray) -> RealArray:
    whitened, heard = atoms.conj() @ inverse, atoms.conj() @ dual
    hessian = ((whitened @ atoms.mT) * (heard @ hermitian(heard)).conj()).real
    hessian[:, 0] = hessian[:, :, 0] = np.vecdot(whitened @ dual, heard).real
    hessian[:, 0, 0] = _inner(dual, inverse @ dual)
    return 2 * hessian


def _newton_step(
    hessian: RealArray, slope: RealArray, values: RealArray, sizes: np.ndarray
) -> RealArray:
    """Minimise each quadratic model over its first ``size`` powers, keeping them non-negative."""
    from scipy.linalg.lapack import dpotrf, dtrtrs
    from scipy.optimize import nnls

    scale = np.sqrt(hessian.diagonal(0, 1, 2)) + 1e-100
    # The ridge covers atoms that nearly coincide. It shortens steps, and leaves the optimum alone.
    hessian = hessian / (scale[:, None] * scale[:, :, None]) + 1e-10 * np.eye(scale.shape[1])
    slope, start, goal = slope / scale, values * scale, np.zeros(scale.shape)
    for item, size in enumerate(sizes):
        root, _ = dpotrf(hessian[item, :size, :size])
        wanted = root @ start[item, :size] - dtrtrs(root, slope[item, :size], trans=1)[0]
        goal[item, :size] = nnls(root, wanted, maxiter=30 * size)[0]
    return goal / scale - values
