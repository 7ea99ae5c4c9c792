"""Train the compact encoder with the library's defaults: the shipped one, and one for a line."""

import time

import blindarray as ba
from blindarray import mbd
from blindarray.mbd.compact_encoder import CompactEncoder
from experiments.comparison import LINE, LINE_ENCODER
from experiments.learning import ARRAY, N_SOURCES, train_and_ship
from experiments.sweep import write_table

SEED = 0


def captures(array: ba.Array):
    return ba.stream(
        array, N_SOURCES, correlation=(0, 1), batch=CompactEncoder.batch_size, rng=SEED
    )


if __name__ == "__main__":
    start = time.process_time()
    train_and_ship("compact", captures(ARRAY), folder="quick", steps=CompactEncoder.steps, rng=SEED)
    minutes = (time.process_time() - start) / 60
    write_table(
        "compact_training", [{"steps": CompactEncoder.steps, "cpu_minutes": minutes}], seed=SEED
    )
    mbd.train(captures(LINE), LINE, N_SOURCES, steps=1000, rng=SEED).save(LINE_ENCODER)
