"""The tables behind the chapters on decisions and learning are those that today's code makes."""

import pytest

from blindarray import mbd
from blindarray.mbd.model import PRETRAINED
from experiments import decisions, learned
from experiments.learning import watch
from experiments.sweep import read_table


@pytest.mark.parametrize("sweep", decisions.SWEEPS + learned.SWEEPS, ids=lambda sweep: sweep.name)
def test_the_tables_are_current(sweep):
    sweep.check(atol=1e-3)


@pytest.mark.parametrize("name", PRETRAINED)
def test_each_learning_curve_ends_at_the_shipped_weights(name):
    model, end = mbd.pretrained(name), read_table(f"learning_{name}").iloc[-1]
    assert end.step == model.recipe[-1]["steps"]
    scores = watch(model)
    assert scores == pytest.approx(end[list(scores)].to_dict(), rel=0.02)
