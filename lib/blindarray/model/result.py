"""The one result type of the direction estimators, and how it prints."""

from dataclasses import dataclass

import numpy as np

from blindarray.model.arrays import Array
from blindarray.model.types import BoolArray, ComplexArray, IntArray, RealArray

_PRINTED_CAPTURES = 3


@dataclass(frozen=True, eq=False)
class Directions:
    """Where the sources are, strongest first. A method leaves ``None`` what it cannot supply.

    Attributes
    ----------
    azimuth, elevation
        ``(..., K)``, in radians. With a stated K, entries past ``n_resolved`` are the least risky
        guesses, with no power and infinite error bars. When counting there are no guesses, and a
        batch is padded with NaN.
    n_resolved
        ``(...)``: how many distinct sources the data supports; 0 for noise alone.
    std, elevation_std
        ``(..., K)``: the standard error of each angle.
    power, source_covariance, noise_power
        ``(..., K)``, ``(..., K, K)`` and ``(...)``, per sensor, in the input's units squared.
    fits
        ``(...)``: False when the model does not explain the data.
    dead_sensors
        ``(..., M)``: channels that were left out because they are silent or copy one another.
    array
        The array that was used, from which the printed table works out mirrors and aliases.
    """

    azimuth: RealArray
    elevation: RealArray | None = None
    n_resolved: IntArray | None = None
    std: RealArray | None = None
    elevation_std: RealArray | None = None
    power: RealArray | None = None
    source_covariance: ComplexArray | None = None
    noise_power: RealArray | None = None
    fits: BoolArray | None = None
    dead_sensors: BoolArray | None = None
    array: Array | None = None

    def __repr__(self) -> str:
        batch_shape = self.azimuth.shape[:-1]
        if not batch_shape:
            return "\n".join(self._table(()))
        lines = [f"Directions for a batch of shape {batch_shape}"]
        for shown, item in enumerate(np.ndindex(batch_shape)):
            if shown == _PRINTED_CAPTURES:
                return "\n".join([*lines, "..."])
            lines += [f"item {list(item)}", *self._table(item)]
        return "\n".join(lines)

    def _table(self, item: tuple[int, ...]) -> list[str]:
        azimuth = self.azimuth[item]
        resolved = len(azimuth) if self.n_resolved is None else int(self.n_resolved[item])
        angles = {"azimuth": (self.azimuth, self.std)}
        if self.elevation is not None:
            angles["elevation"] = (self.elevation, self.elevation_std)
        rows = [["source", *angles, *["power"] * (self.power is not None), ""]]
        for k in np.flatnonzero(np.isfinite(azimuth)).tolist():
            row = [str(k + 1)]
            for value, std in angles.values():
                bar = "" if std is None or k >= resolved else f" ± {np.degrees(std[item][k]):.2f}°"
                row.append(f"{np.degrees(value[item][k]):.2f}°{bar}")
            if self.power is not None:
                row.append(f"{self.power[item][k]:.3g}" if k < resolved else "")
            rows.append([*row, self._lookalikes(item, k) if k < resolved else "unresolved"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows]
        return (lines if len(rows) > 1 else []) + self._remarks(item, resolved)

    def _remarks(self, item: tuple[int, ...], resolved: int) -> list[str]:
        remarks = [] if resolved else ["No source stands out from the noise."]
        if self.dead_sensors is not None and self.dead_sensors[item].any():
            channels = ", ".join(map(str, np.flatnonzero(self.dead_sensors[item])))
            remarks.append(f"Left out as dead or duplicated: channel {channels} (counted from 0).")
        if self.fits is not None and not self.fits[item]:
            remarks.append(
                "The model does not fit: check the geometry, the channel order, the calibration "
                "and the number of sources."
            )
        return remarks

    def _lookalikes(self, item: tuple[int, ...], k: int) -> str:
        """The other azimuths that the array cannot tell from source ``k``."""
        if self.array is None:
            return ""
        azimuth, line = self.azimuth[item][k], self.array.line_angle
        elevation = 0.0 if self.elevation is None else self.elevation[item][k]
        notes = [] if line is None else [f"mirror {np.degrees(2 * line - azimuth) % 360:.1f}°"]
        grid = self.array.grid(int(3600 + 100 * self.array.aperture))
        own = self.array.steering(azimuth, elevation).conj() / self.array.n_sensors
        match = np.abs(own @ self.array.steering(grid, elevation))
        alike = np.flatnonzero(match > 0.999)
        lobes = np.split(alike, np.flatnonzero(np.diff(alike) > 1) + 1)
        for lobe in lobes:
            peak = lobe[match[lobe].argmax()] if len(lobe) else 0
            halfway = azimuth + np.angle(np.exp(1j * (grid[peak] - azimuth))) / 2
            if len(lobe) and abs(own @ self.array.steering(halfway, elevation)) < 0.999:
                notes.append(f"alias {np.degrees(grid[peak]):.0f}°")
        return ", ".join(notes)
