"""Measured data: readers for your own files, and example recordings with known answers."""

from blindarray.recordings.downloads import download_all, is_downloaded
from blindarray.recordings.examples import (
    SATELLITES,
    TALKERS,
    Frame,
    Room,
    Sky,
    lofar,
    satellite_frame,
    talkers,
)
from blindarray.recordings.files import Recording, read_recording

__all__ = [
    "SATELLITES",
    "TALKERS",
    "Frame",
    "Recording",
    "Room",
    "Sky",
    "download_all",
    "is_downloaded",
    "lofar",
    "read_recording",
    "satellite_frame",
    "talkers",
]
