"""Writing a file so that a crash leaves either the old contents or the new."""

import os
import uuid
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Write beside ``path``, flush to disk, then rename."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
