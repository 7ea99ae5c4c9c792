"""Each file is written by the library that users would write it with."""

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from blindarray import read_recording

# Multiples of 1/128 survive every format exactly.
REAL, IMAGINARY = np.random.default_rng(0).integers(-128, 128, (2, 3, 50)) / 128
COMPLEX = REAL + 1j * IMAGINARY


def save_v73(path, variables):
    """MATLAB's HDF5 layout: a 512-byte header, columns first, and complex numbers as pairs."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            kind = "char" if isinstance(value, str) else "double"
            stored = np.atleast_2d([ord(c) for c in value] if kind == "char" else value).T
            if np.iscomplexobj(stored):
                stored = np.rec.fromarrays([stored.real, stored.imag], names="real,imag")
            file.create_dataset(name, data=stored).attrs["MATLAB_class"] = np.bytes_(kind)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_sigmf(stem, samples, datatype="cf32_le", frequencies=(433e6,)):
    pairs = np.stack([samples.T.real, samples.T.imag], axis=-1)
    raw = {"cf32_le": (1, 0, "<f4"), "ci16_le": (2**15, 0, "<i2"), "cu8": (128, 128, "u1")}
    scale, offset, dtype = raw[datatype]
    (pairs * scale + offset).astype(dtype).tofile(f"{stem}.sigmf-data")
    fields = {"core:datatype": datatype, "core:sample_rate": 2e6, "core:num_channels": len(samples)}
    meta = sigmf.SigMFFile(data_file=f"{stem}.sigmf-data", global_info=fields)
    for start, frequency in enumerate(frequencies):
        meta.add_capture(start, {"core:frequency": frequency})
    meta.tofile(f"{stem}.sigmf-meta")
    return meta


CONTAINERS = {
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_v73,
    "numpy.npz": lambda path, variables: np.savez(path, **variables),
}


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", "PCM_16"), ("é.1.WAV", "PCM_24"), ("a.wav", "DOUBLE"), ("a.flac", "PCM_16")],
)
def test_sound(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, REAL.T, 16000, subtype)
    recording = read_recording(str(tmp_path / name))
    np.testing.assert_allclose(recording.samples, REAL, atol=1e-4)
    assert (recording.sample_rate, recording.frequency) == (16000, None)


@pytest.mark.parametrize("datatype", ["cf32_le", "ci16_le", "cu8"])
@pytest.mark.parametrize("suffix", [".sigmf-meta", ".sigmf-data", ".sigmf"])
def test_sigmf(tmp_path, datatype, suffix):
    save_sigmf(tmp_path / "at433.9", COMPLEX, datatype).archive(tmp_path / "at433.9.sigmf")
    recording = read_recording(tmp_path / f"at433.9{suffix}")
    np.testing.assert_array_equal(recording.samples, COMPLEX)
    assert (recording.sample_rate, recording.frequency) == (2e6, 433e6)


def test_sigmf_collection_with_a_file_for_each_channel(tmp_path):
    for index, channel in enumerate(COMPLEX):
        save_sigmf(tmp_path / f"rx{index}", channel[None])
    names = [f"rx{index}.sigmf-meta" for index in range(3)]
    sigmf.SigMFCollection(names, base_path=tmp_path).tofile(tmp_path / "all")
    samples = read_recording(tmp_path / "all.sigmf-collection").samples
    np.testing.assert_array_equal(samples, COMPLEX)


def test_sigmf_that_retunes_is_refused(tmp_path):
    save_sigmf(tmp_path / "a", COMPLEX, frequencies=(433e6, 868e6))
    with pytest.raises(ValueError, match=r"frequencies.*433.*868"):
        read_recording(tmp_path / "a.sigmf-meta")


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("stored", [COMPLEX, COMPLEX.T], ids=["rows", "columns"])
def test_samples_are_found_among_settings(tmp_path, name, stored):
    CONTAINERS[name](tmp_path / name, {"iq": stored, "Fs": 2e6, "fc": 433e6, "note": "roof"})
    recording = read_recording(tmp_path / name)
    np.testing.assert_array_equal(recording.samples, COMPLEX)
    assert (recording.sample_rate, recording.frequency) == (2e6, 433e6)


@pytest.mark.parametrize("name", CONTAINERS)
def test_ambiguity_lists_the_choices(tmp_path, name):
    path, square = tmp_path / name, COMPLEX[:, :4]
    CONTAINERS[name](path, {"iq": square, "time": np.arange(50.0)})
    for variable in (None, "misspelt"):
        with pytest.raises(ValueError, match=r"'iq' \(3, 4\), 'time' \(50,\)"):
            read_recording(path, variable=variable)
    with pytest.raises(ValueError, match="sensor_axis=0 for 3 sensors or sensor_axis=1 for 4"):
        read_recording(path, variable="iq")
    samples = read_recording(path, variable="iq", sensor_axis=1).samples
    np.testing.assert_array_equal(samples, square.T)


def test_matlab_structs(tmp_path):
    scipy.io.savemat(tmp_path / "v5.mat", {"capture": {"iq": COMPLEX, "fs": 8.0}})
    save_v73(tmp_path / "v73.mat", {"capture/iq": COMPLEX, "capture/fs": 8.0})
    for name in ("v5.mat", "v73.mat"):
        recording = read_recording(tmp_path / name, variable="capture.iq")
        np.testing.assert_array_equal(recording.samples, COMPLEX)
        assert recording.sample_rate == 8


@given(
    st.integers(1, 12),
    st.sampled_from(["<i2", ">i4", "u1", "<f4", ">f8", "<c8", ">c16"]),
    st.booleans(),
)
def test_npy_in_any_type_and_layout(tmp_path_factory, n_sensors, dtype, transposed):
    path = tmp_path_factory.getbasetemp() / "any.npy"
    samples = np.random.default_rng(0).integers(0, 200, (n_sensors, 60)).astype(dtype)
    np.save(path, samples.T if transposed else samples)
    found = read_recording(path).samples
    np.testing.assert_array_equal(found, samples)
    assert found.dtype.kind in "fc"


def test_a_pickle_is_never_opened(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", {"iq": COMPLEX})
    np.savez(tmp_path / "a.npz", iq=COMPLEX, settings={"gain": 3})
    monkeypatch.setattr("pickle.load", lambda *_, **__: pytest.fail("a pickle was opened"))
    with pytest.raises(ValueError, match="pickle"):
        read_recording(tmp_path / "a.npy")
    np.testing.assert_array_equal(read_recording(tmp_path / "a.npz").samples, COMPLEX)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".sigmf-meta", ".npy", ".npz", ".mat", ".csv"])
@pytest.mark.parametrize("contents", [b"", b"not a recording" * 20])
def test_a_damaged_file_is_named(tmp_path, suffix, contents):
    (tmp_path / f"bad{suffix}").write_bytes(contents)
    with pytest.raises(ValueError, match=rf"cannot read .*bad\{suffix}"):
        read_recording(tmp_path / f"bad{suffix}")


def test_missing_empty_and_stacked(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_recording(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", np.zeros((0, 2)), 8000)
    with pytest.raises(ValueError, match="no samples"):
        read_recording(tmp_path / "a.wav")
    np.save(tmp_path / "a.npy", np.ones((2, 3, 50)))
    with pytest.raises(ValueError, match=r"\(2, 3, 50\)"):
        read_recording(tmp_path / "a.npy")
