"""Beamformers: steer a beam at each azimuth, and measure the power that comes through."""

import numpy as np

from blindarray.baselines.grid import Grid, Spectrum, scan, spectrum
from blindarray.model.arrays import Array
from blindarray.model.captures import Data
from blindarray.model.result import Directions
from blindarray.model.types import ComplexArray, RealArray

# Added to the diagonal, as shares of the mean sensor power. Under two snapshots per sensor, the
# small eigenvalues are too uncertain to invert.
LOADING, SHORT_CAPTURE_LOADING = 1e-9, 0.03


def _bartlett(grid: Grid, levels: RealArray, vectors: ComplexArray, n_snapshots: int) -> RealArray:
    return grid.response(vectors * np.sqrt(levels)[:, None] / levels.shape[1])


def _capon(grid: Grid, levels: RealArray, vectors: ComplexArray, n_snapshots: int) -> RealArray:
    loading = SHORT_CAPTURE_LOADING if n_snapshots < 2 * levels.shape[1] else LOADING
    return 1 / grid.response(vectors / np.sqrt(levels + loading)[:, None])


def bartlett(data: Data, array: Array, n_sources: int, *, n_grid: int | None = None) -> Directions:
    """The highest peaks of :func:`bartlett_spectrum`. Arguments and result as for :func:`music`.

    It cannot split sources within a beamwidth, and a strong source's sidelobes hide weak ones.
    """
    return scan(_bartlett, data, array, n_sources, n_grid)


def bartlett_spectrum(data: Data, array: Array, *, n_grid: int | None = None) -> Spectrum:
    r"""The power :math:`a^H \hat C a / M^2` of the delay-and-sum beam."""
    return spectrum(_bartlett, data, array, n_grid)


def capon(data: Data, array: Array, n_sources: int, *, n_grid: int | None = None) -> Directions:
    """The highest peaks of :func:`capon_spectrum`. Arguments and result as for :func:`music`.

    Coherent sources cancel one another in its beam.
    """
    return scan(_capon, data, array, n_sources, n_grid)


def capon_spectrum(data: Data, array: Array, *, n_grid: int | None = None) -> Spectrum:
    r"""The power :math:`1 / (a^H \hat C^{-1} a)` of the minimum-variance beam.

    With fewer than 2M snapshots, 3% of the mean power is first added to the diagonal.
    """
    return spectrum(_capon, data, array, n_grid)
