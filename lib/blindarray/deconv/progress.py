"""A progress bar that costs nothing unless a loop turns out to be slow."""

import time
from collections.abc import Iterator

PATIENCE = 3.0  # seconds


def counted(total: int, name: str) -> Iterator[int]:
    """``range(total)``, with a bar from the moment the loop has outlasted ``PATIENCE``."""
    deadline = time.monotonic() + PATIENCE
    for index in range(total):
        if time.monotonic() > deadline:
            from tqdm.auto import tqdm

            yield from tqdm(range(index, total), name, total=total, initial=index, leave=False)
            return
        yield index
