"""The directions that a search considers, as a grid fitted to the array's beamwidth."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from blindarray.model.arrays import Array, direction
from blindarray.model.types import IntArray, RealArray

# Grid steps in beamwidths, with azimuth alone and with elevation. Refinement does the rest.
STEP = {1: 0.1, 2: 0.3}
COARSEST_STEP = 0.15
MAX_GRID_NUMBERS = 2**25


@dataclass(frozen=True, eq=False)
class Sky:
    """A grid of unit vectors ``(G, 3)`` over all that an array can see.

    Attributes
    ----------
    n_angles
        1 for azimuth alone, 2 with elevation.
    step, size
        The grid's spacing, and the angle or solid angle that it covers.
    slope
        The root mean square rate at which a sensor's phase changes with direction.
    wavenumbers
        ``(M, 3)``: a sensor's phase is its row times the unit vector.
    responses
        ``(2, M, G)``: real and imaginary parts of the steering vectors.
    neighbours
        ``(G, n)``: the nearest points to each, for finding peaks.
    """

    array: Array
    n_angles: int
    step: float
    size: float
    slope: float
    points: RealArray
    wavenumbers: RealArray
    responses: RealArray
    neighbours: IntArray

    def angles(self, towards: RealArray) -> tuple[RealArray, RealArray]:
        """Azimuth and elevation of unit vectors; a level array reports the upper half."""
        x, y, z = np.moveaxis(towards, -1, 0)
        return np.arctan2(y, x), np.arctan2(np.abs(z) if self.array.is_level else z, np.hypot(x, y))


@lru_cache(maxsize=8)
def sky_of(array: Array, elevation: bool) -> Sky:
    """The grid for an array, kept for its next call."""
    from scipy.spatial import KDTree

    n_angles = 1 + elevation
    step = min(STEP[n_angles] / array.aperture, COARSEST_STEP)
    start, size = array.field_of_view
    if elevation:
        if array.is_line:
            raise ValueError(
                "elevation needs sensors that spread both ways when seen from above, "
                "and these lie on a line"
            )
        size = 2 * np.pi if array.is_level else 4 * np.pi
    count = int(np.ceil(size / step**n_angles))
    if count * array.n_sensors > MAX_GRID_NUMBERS:
        raise ValueError(
            f"an array {array.aperture:.0f} wavelengths across needs {count:,} directions searched, "
            f"and with {array.n_sensors} sensors the limit is {MAX_GRID_NUMBERS // array.n_sensors:,}"
        )
    # Half a step keeps the grid off the horizon and a line's ends, where refinement has no slope.
    share = (np.arange(count) + 0.5) / count
    if elevation:  # a Fibonacci spiral from the zenith down
        turns = np.pi * (3 - np.sqrt(5)) * np.arange(count)
        points = direction(turns, np.arcsin(1 - share * size / (2 * np.pi)))
    else:
        points = direction(start + size * share)
    wavenumbers = 2 * np.pi * array.centred
    phase = wavenumbers @ points.T
    slope = np.sqrt((wavenumbers[:, : n_angles + 1] ** 2).sum(axis=1).mean() / 2)
    neighbours = KDTree(points).query(points, range(2, 8 if elevation else 4))[1]
    responses = np.stack([np.cos(phase), np.sin(phase)])
    step = (size / count) ** (1 / n_angles)
    return Sky(array, n_angles, step, size, slope, points, wavenumbers, responses, neighbours)
