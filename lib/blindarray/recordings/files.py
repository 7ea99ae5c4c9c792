"""Reading users' files. Shown at work in the chapter "Your own data"."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindarray.model.arrays import MAX_SENSORS

# Scalars with these names, in any case, are taken as the sample rate and the centre frequency.
RATE_NAMES = {"fs", "sr", "rate", "sample_rate", "samplerate", "sampling_rate", "samp_rate"}
FREQUENCY_NAMES = {"fc", "freq", "frequency", "center_frequency", "centre_frequency"}
# An axis this many times as long as the other is time. Anything squarer is left to the caller.
CLEARLY_LONGER = 4


@dataclass(frozen=True, eq=False)
class Recording:
    """Real or complex ``samples`` ``(M, T)``, and in hertz what else the file says, or ``None``."""

    samples: NDArray[Any]
    sample_rate: float | None = None
    frequency: float | None = None


def read_recording(
    path: str | os.PathLike[str], *, variable: str | None = None, sensor_axis: int | None = None
) -> Recording:
    """Open a WAV, FLAC, SigMF, ``.npy``, ``.npz`` or MATLAB (v5 or v7.3) file.

    Parameters
    ----------
    variable
        Which array holds the samples, in a file that has several. A field of a MATLAB struct is
        written ``"capture.iq"``.
    sensor_axis
        Which axis of a stored matrix runs over sensors, 0 or 1, as NumPy or MATLAB shows it.
        It is needed only when the matrix is nearly square, or has fewer samples than sensors.

    Examples
    --------
    >>> read_recording("capture.mat", variable="iq").samples.shape  # doctest: +SKIP
    (4, 100000)
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    suffix = next((s for s in (*_STREAMS, *_CONTAINERS) if path.name.lower().endswith(s)), None)
    if suffix is None:
        known = ", ".join([*_STREAMS, *_CONTAINERS])
        raise ValueError(f"cannot read {path}: its name should end in one of {known}")
    if suffix in _STREAMS and (variable, sensor_axis) != (None, None):
        raise ValueError(f"variable and sensor_axis do not apply to a {suffix} file")
    if sensor_axis not in (None, 0, 1):
        raise ValueError(f"sensor_axis must be 0 or 1, got {sensor_axis!r}")
    try:
        if suffix in _STREAMS:
            recording = _STREAMS[suffix](path)
        else:
            recording = _from_variables(dict(_CONTAINERS[suffix](path)), variable, sensor_axis)
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise ValueError(f"cannot read {path}: {error}") from error
    if not recording.samples.size:
        raise ValueError(f"cannot read {path}: it holds no samples")
    return recording


def _sound(path: Path) -> Recording:
    import soundfile

    with soundfile.SoundFile(path) as file:
        # Single precision holds 24 bits exactly, in half the memory.
        dtype = "float64" if file.subtype in ("DOUBLE", "PCM_32") else "float32"
        return Recording(file.read(dtype=dtype, always_2d=True).T, float(file.samplerate))


def _sigmf(path: Path) -> Recording:
    import sigmf

    opened = sigmf.fromfile(str(path))
    streams = [opened]
    if isinstance(opened, sigmf.SigMFCollection):  # a file for each channel
        streams = [opened.get_SigMFFile(name) for name in opened.get_stream_names()]
    rates = {stream.get_global_field("core:sample_rate") for stream in streams}
    tunings = {c.get("core:frequency") for s in streams for c in s.get_captures()} - {None}
    lengths = {stream.sample_count for stream in streams}
    for what, values in {"sample rates": rates, "frequencies": tunings, "lengths": lengths}.items():
        if len(values) > 1:
            raise ValueError(f"it mixes the {what} {sorted(values, key=str)}; split it first")
    channels = [np.atleast_2d(stream.read_samples().T) for stream in streams]
    rate, frequency = (next((float(x) for x in v if x is not None), None) for v in (rates, tunings))
    return Recording(np.concatenate(channels), rate, frequency)


def _npy(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file:
        yield path.stem, np.lib.format.read_array(file, allow_pickle=False)


def _npz(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        for name in archive:
            with suppress(ValueError):  # a pickled entry, such as a dict of settings, stays shut
                yield name, archive[name]


def _matlab(path: Path) -> Iterator[tuple[str, Any]]:
    import h5py
    from scipy.io import loadmat

    if not h5py.is_hdf5(path):
        yield from _leaves(loadmat(path, simplify_cells=True))
        return
    with h5py.File(path) as file:
        for name, dataset in _leaves(file):
            if dataset.attrs.get("MATLAB_class") != b"char" and "MATLAB_empty" not in dataset.attrs:
                value = np.asarray(dataset).T  # MATLAB stores columns first
                is_complex = value.dtype.names == ("real", "imag")
                yield name, value["real"] + 1j * value["imag"] if is_complex else value


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Variables and the fields of structs, without MATLAB's own bookkeeping."""
    for name, value in tree.items():
        if not name.startswith(("__", "#")):
            if isinstance(value, Mapping):
                yield from _leaves(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value


def _from_variables(stored: dict[str, Any], variable: str | None, axis: int | None) -> Recording:
    given = {name: np.squeeze(x) for name, x in stored.items() if not isinstance(x, list)}
    numeric = {name: x for name, x in given.items() if x.dtype.kind in "iufc"}
    arrays = {name: x for name, x in numeric.items() if x.size > 1}
    if not arrays:
        raise ValueError("it holds no array of numbers")
    if variable is None and len(arrays) == 1:
        (variable,) = arrays
    if variable not in arrays:
        choices = ", ".join(f"{name!r} {x.shape}" for name, x in arrays.items())
        raise ValueError(f"say which array holds the samples; variable= can be {choices}")

    def scalar(names: set[str]) -> float | None:
        named = (x for name, x in numeric.items() if name.rpartition(".")[2].lower() in names)
        values = {float(x.real) for x in named if x.size == 1}
        return values.pop() if len(values) == 1 else None

    samples = _sensors_first(arrays[variable], axis)
    samples = samples.astype(np.result_type(samples, np.float32), copy=False)
    return Recording(samples, scalar(RATE_NAMES), scalar(FREQUENCY_NAMES))


def _sensors_first(samples: NDArray[Any], axis: int | None) -> NDArray[Any]:
    if samples.ndim == 1:
        return samples[None]
    if samples.ndim > 2:
        raise ValueError(
            f"a recording has a sensor axis and a time axis, but this has shape {samples.shape}; "
            "load a stack of captures yourself, and arrange it as (captures, sensors, snapshots)"
        )
    if axis is None:
        short, long = sorted(samples.shape)
        if short > MAX_SENSORS or long < min(CLEARLY_LONGER * short, MAX_SENSORS + 1):
            raise ValueError(
                f"either axis of shape {samples.shape} could be the sensors; give sensor_axis=0 "
                f"for {samples.shape[0]} sensors or sensor_axis=1 for {samples.shape[1]}"
            )
        axis = samples.shape.index(short)
    return samples.T if axis else samples


_SIGMF_SUFFIXES = ("", "-meta", "-data", "-collection", ".gz", ".xz", ".zip")
_STREAMS = {".wav": _sound, ".flac": _sound} | {f".sigmf{end}": _sigmf for end in _SIGMF_SUFFIXES}
_CONTAINERS = {".npy": _npy, ".npz": _npz, ".mat": _matlab}
