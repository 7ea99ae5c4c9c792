import matplotlib.pyplot as plt
import numpy as np
import pytest
from bs4 import BeautifulSoup

import blindarray as ba
from blindarray import plots
from blindarray.widgets import explore


def draw(height, name="b"):
    figure, ax = plt.subplots(figsize=(1, 1))
    ax.bar([name], [height])
    ax.set_ylim(0, 3)
    return figure


@pytest.fixture
def shown(monkeypatch):
    objects = []
    monkeypatch.setattr("IPython.display.display", objects.append)
    monkeypatch.setenv("BLINDARRAY_STATIC", "1")
    return objects


def test_a_stored_widget_holds_every_frame_and_shows_the_default(shown):
    explore(draw, height=np.array([0.1 + 0.2, 2]), name=["a", "b"])
    frames = BeautifulSoup(shown[0].data, "html.parser").select("img")
    assert len({frame["src"] for frame in frames}) == 4
    assert [f["alt"] for f in frames if not f.has_attr("hidden")] == ["height = 0.3, name = b"]


def test_text_stays_text(shown):
    text = '"><b onclick=x>&lt;'
    explore(draw, height=[1], name=[text])
    page = BeautifulSoup(shown[0].data, "html.parser")
    assert not page.select("b")
    assert text in page.get_text()
    assert page.img["alt"].endswith(text)


def test_a_live_widget_redraws_and_leaves_no_figure_open(shown, monkeypatch):
    monkeypatch.delenv("BLINDARRAY_STATIC")
    open_before = plt.get_fignums()
    explore(draw, height=[1, 2])
    slider, _, picture = shown[0].children
    before = picture.value
    slider.value = 2
    assert picture.value != before
    assert plt.get_fignums() == open_before


@pytest.mark.parametrize(
    ("height", "message"), [([], "list"), ("12", "list"), (1, "list"), (range(99), "at most")]
)
def test_bad_choices_are_refused(shown, height, message):
    with pytest.raises(ValueError, match=message):
        explore(draw, height=height)


def test_draw_must_return_its_figure(shown):
    with pytest.raises(TypeError, match="figure"):
        explore(lambda height: None, height=[1])


def test_an_array_is_drawn_in_wavelengths_with_bearings_anticlockwise():
    array = ba.Array([[10, 0], [14, 0], [12, 3]], wavelength=2)
    sensors, bearing = plots.draw_array(array, estimate=[np.pi / 2]).lines
    plt.close()
    np.testing.assert_allclose(sensors.get_xydata(), [[-1, -0.5], [1, -0.5], [0, 1]])
    x, y = bearing.get_xydata()[-1]
    assert abs(x) < 1e-12 < y


def test_an_unknown_method_has_no_style():
    with pytest.raises(ValueError, match="music"):
        plots.style("musik")
