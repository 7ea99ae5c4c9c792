r"""Moving a set of directions downhill on :math:`\|P^\perp T\|^2`, compiled by Numba.

T, the target, is the weighted signal subspace, and the misfit is in nats. Directions are unit
vectors ``(k, 3)``. Vectors over the sensors are stored as rows, so the target is ``(r, M)``.
The matrices are tiny, and plain loops beat library calls on them several times over.
"""

import numpy as np
from numba import njit

from blindarray.model.types import ComplexArray, RealArray

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")

MAX_STEPS = 40
# Steering vectors closer to dependent than this are one source, and such a set is rejected.
DEPENDENT = 1e-11


@compiled
def _dot(left: ComplexArray, right: ComplexArray) -> complex:
    total = 0j
    for m in range(len(left)):
        total += left[m].conjugate() * right[m]
    return total


@compiled
def _remove(vector: ComplexArray, unit: ComplexArray) -> complex:
    """Take the part along ``unit`` out of ``vector``, and return its size."""
    size = _dot(unit, vector)
    for m in range(len(vector)):
        vector[m] -= size * unit[m]
    return size


@compiled
def fit(
    wavenumbers: RealArray, target: ComplexArray, towards: RealArray
) -> tuple[float, ComplexArray, ComplexArray]:
    """Least squares by Gram-Schmidt: the misfit, a stack of rows, and the amplitudes.

    The rows are k orthonormal basis vectors, r residuals, then the k steering vectors. Amplitude
    ``[k + c, i]`` is that of source i in row c of the target.
    """
    k, r, n_sensors = len(towards), len(target), len(wavenumbers)
    rows = np.empty((2 * k + r, n_sensors), np.complex128)
    sizes = np.empty((k + r, k), np.complex128)
    for m in range(n_sensors):
        for i in range(k):
            phase = 0.0
            for axis in range(3):
                phase += wavenumbers[m, axis] * towards[i, axis]
            rows[i, m] = rows[k + r + i, m] = complex(np.cos(phase), np.sin(phase))
        for c in range(r):
            rows[k + c, m] = target[c, m]
    for i in range(k):
        square = _dot(rows[i], rows[i]).real
        if square < DEPENDENT * n_sensors:
            return np.inf, rows, sizes
        sizes[i, i] = scale = 1 / np.sqrt(square)
        for m in range(n_sensors):
            rows[i, m] *= scale
        for j in range(i + 1, k + r):
            sizes[j, i] = _remove(rows[j], rows[i])
    misfit = 0.0
    for c in range(k, k + r):
        misfit += _dot(rows[c], rows[c]).real
        for i in range(k - 1, -1, -1):
            for j in range(i + 1, k):
                sizes[c, i] -= sizes[j, i] * sizes[c, j]
            sizes[c, i] *= sizes[i, i]
    return misfit, rows, sizes


@compiled
def tangent(towards: RealArray, angle: int) -> tuple[float, float, float]:
    """The unit vector along which azimuth (``angle`` 0) or elevation (1) grows."""
    x, y, z = towards[0] + 1e-150, towards[1], towards[2]
    level = np.sqrt(x * x + y * y)
    return (-y / level, x / level, 0.0) if angle == 0 else (-z * x / level, -z * y / level, level)


@compiled
def turn(towards: RealArray, angle: int, amount: float) -> None:
    """Turn a unit vector, in place, along one of its tangents."""
    along, cosine, sine = tangent(towards, angle), np.cos(amount), np.sin(amount)
    for axis in range(3):
        towards[axis] = cosine * towards[axis] + sine * along[axis]


@compiled
def _normal_equations(
    wavenumbers: RealArray,
    towards: RealArray,
    rows: ComplexArray,
    sizes: ComplexArray,
    n_angles: int,
) -> RealArray:
    """Gauss-Newton's matrix under variable projection; then a column of gradients, and one of
    the curvature that each source would have alone, which scales the damping."""
    k, n = len(towards), n_angles * len(towards)
    slopes = np.empty((n, len(wavenumbers)), np.complex128)
    system = np.zeros((n, n + 2))
    for i in range(n):
        source = i % k
        x, y, z = tangent(towards[source], i // k)
        for m in range(len(wavenumbers)):
            rate = wavenumbers[m, 0] * x + wavenumbers[m, 1] * y + wavenumbers[m, 2] * z
            slopes[i, m] = 1j * rate * rows[len(sizes) + source, m]
        for j in range(k):
            _remove(slopes[i], rows[j])
        for c in range(k, len(sizes)):
            system[i, n] += (sizes[c, source].conjugate() * _dot(slopes[i], rows[c])).real
            system[i, n + 1] += sizes[c, source].real ** 2 + sizes[c, source].imag ** 2
        for j in range(i + 1):
            shared = 0j
            for c in range(k, len(sizes)):
                shared += sizes[c, source].conjugate() * sizes[c, j % k]
            system[i, j] = system[j, i] = (_dot(slopes[i], slopes[j]) * shared).real
    return system


@compiled
def _solve(system: RealArray, damping: float) -> RealArray:
    """The damped step, by elimination; the matrix is positive definite, so it needs no pivots."""
    n, work = len(system), system.copy()
    step = np.empty(n)
    for i in range(n):
        work[i, i] += damping * work[i, n + 1] + 1e-300
        for j in range(i + 1, n):
            ratio = work[j, i] / work[i, i]
            for column in range(i, n + 1):
                work[j, column] -= ratio * work[i, column]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            work[i, n] -= work[i, j] * step[j]
        step[i] = work[i, n] / work[i, i]
    return step


@compiled
def refine(
    wavenumbers: RealArray, target: ComplexArray, towards: RealArray, n_angles: int, slack: float
) -> float:
    """Levenberg-Marquardt on ``towards``, in place. Returns the misfit.

    It stops when a step promises to gain less than the share ``slack`` of the misfit.
    """
    k, spread = len(towards), 0.0
    for value in wavenumbers.ravel():
        spread += float(value) ** 2
    misfit, rows, sizes = fit(wavenumbers, target, towards)
    if misfit == np.inf:
        return misfit
    damping, system = 1e-4, _normal_equations(wavenumbers, towards, rows, sizes, n_angles)
    for _ in range(MAX_STEPS):
        step, trial, promise = _solve(system, damping * spread), towards.copy(), 0.0
        for i in range(len(step)):
            promise += step[i] * system[i, len(step)]
            turn(trial[i % k], i // k, step[i])
        outcome, rows, sizes = fit(wavenumbers, target, trial)
        finished = not promise > slack * (misfit + 1)
        if outcome < misfit:
            gain, misfit = (misfit - outcome) / promise, outcome
            for i in range(3 * k):
                towards[i // 3, i % 3] = trial[i // 3, i % 3]
            if not finished:
                system = _normal_equations(wavenumbers, towards, rows, sizes, n_angles)
            damping = max(damping / 20, 1e-13) if gain > 0.4 else max(damping * 4, 1e-6)
        else:
            damping = max(damping * 10, 1e-6)
        if finished:
            break
    return misfit


@compiled
def refine_batch(
    wavenumbers: RealArray, targets: ComplexArray, towards: RealArray, n_angles: int, slack: float
) -> None:
    """:func:`refine` for each item of a batch."""
    for item in range(len(targets)):
        refine(wavenumbers, targets[item], towards[item], n_angles, slack)
