"""Names for the array types in signatures."""

import numpy as np
from numpy.typing import NDArray

RealArray = NDArray[np.floating]
ComplexArray = NDArray[np.inexact]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Seed = int | np.random.Generator | np.random.SeedSequence | None
