"""Errors between sets of angles."""

import numpy as np
from numpy.typing import ArrayLike

from blindarray.model.types import IntArray, RealArray


def wrap(angle: ArrayLike) -> RealArray:
    """The same angle in ``[-pi, pi)``."""
    return (np.asarray(angle, float) + np.pi) % (2 * np.pi) - np.pi


def assignment(estimate: ArrayLike, truth: ArrayLike) -> IntArray:
    """For each true angle ``(..., K)``, the index of its estimate under the best assignment.

    For squared error on a circle the best assignment keeps the cyclic order, so only K of the
    K! assignments need trying.
    """
    estimate, truth = np.atleast_1d(estimate), np.atleast_1d(truth)
    count = truth.shape[-1]
    if estimate.shape[-1] != count:
        raise ValueError(f"got {estimate.shape[-1]} estimates for {count} true angles")
    estimate, truth = np.broadcast_arrays(wrap(estimate), wrap(truth))
    order, rank = np.argsort(estimate), np.argsort(np.argsort(truth))
    turns = np.stack([np.take_along_axis(order, (rank + k) % count, -1) for k in range(count)])
    cost = (wrap(np.take_along_axis(estimate[None], turns, -1) - truth) ** 2).sum(axis=-1)
    return np.take_along_axis(turns, cost.argmin(axis=0)[None, ..., None], 0)[0]


def angle_errors(estimate: ArrayLike, truth: ArrayLike) -> RealArray:
    """Signed errors ``(..., K)`` in the order of ``truth``, under the best assignment."""
    best = assignment(estimate, truth)
    return wrap(np.take_along_axis(np.broadcast_to(estimate, best.shape), best, -1) - truth)


def rmspe(estimate: ArrayLike, truth: ArrayLike) -> RealArray:
    """Root mean square periodic error of each capture: ``(..., K)`` to ``(...)``, in radians.

    The paper's figure for a whole experiment is the root mean square of these.
    """
    return np.sqrt((angle_errors(estimate, truth) ** 2).mean(axis=-1))
