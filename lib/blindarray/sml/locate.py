"""The default estimator: a global search of the likelihood, then a decision by evidence."""

import numpy as np

from blindarray.model.arrays import Array
from blindarray.model.captures import Data
from blindarray.model.estimation import Fields, estimate
from blindarray.model.result import Directions
from blindarray.model.types import ComplexArray


def locate(
    data: Data, array: Array, n_sources: int | None = None, *, elevation: bool = False
) -> Directions:
    """Find the directions of narrowband sources, correlated or not. It needs no training.

    Explained in the chapter "Where the error comes from".

    Parameters
    ----------
    data
        Complex snapshots ``(..., M, N)``, or a :class:`~blindarray.Covariance`.
    n_sources
        How many angles to return. Those that the data does not support are marked as guesses.
        If omitted, the sources are counted, up to 16.
    elevation
        Estimate elevation too: above the horizon for a level array, anywhere for a solid one.

    Examples
    --------
    >>> scene = simulate(uca(9), azimuth=np.radians([40, 130]), rng=0)
    >>> int(locate(scene.snapshots, uca(9)).n_resolved)
    2
    """
    from blindarray.sml.report import report  # Numba takes a while to import

    def kernel(covariance: ComplexArray, n_snapshots: int, working: Array) -> Fields:
        return report(covariance, n_snapshots, working, n_sources, bool(elevation))

    return estimate(kernel, data, array, n_sources)


def maximum_likelihood(data: Data, array: Array, n_sources: int) -> Directions:
    """The plain optimum of the stochastic likelihood: :func:`locate`'s search with no decision.

    It places all ``n_sources`` even if the data shows fewer, and is here for comparison.
    """
    from blindarray.sml.decision import optimum
    from blindarray.sml.report import describe
    from blindarray.sml.sky import sky_of

    def kernel(covariance: ComplexArray, n_snapshots: int, working: Array) -> Fields:
        sky = sky_of(working, False)
        towards = optimum(covariance, n_snapshots, sky, n_sources)
        return describe(covariance, n_snapshots, sky, towards, np.zeros(len(towards)))[0]

    return estimate(kernel, data, array, n_sources)
