"""Sliders that work twice: live in Jupyter, and over stored frames in the built book."""

import base64
import html
import inspect
import io
import itertools
import math
import os
from collections.abc import Callable, Iterable

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

Value = float | str

# A frame weighs about 15 KB, so this keeps a widget near one megabyte.
MAX_FRAMES = 64

# The sliders are the digits of the frame's number. The handler is inline and holds no data, so it
# needs no script tag, no ids and no escaping.
_SHOW_FRAME = (
    "let n=0;for(const s of this.querySelectorAll('input')){"
    "n=n*(+s.max+1)+ +s.value;const t=s.nextElementSibling.children;"
    "[...t].forEach((e,i)=>e.hidden=i!=s.value);"
    "s.setAttribute('aria-valuetext',t[s.value].textContent)}"
    "this.querySelectorAll('img').forEach((e,i)=>e.hidden=i!=n)"
)


def storing() -> bool:
    """Whether outputs are being stored for the book: ``BLINDARRAY_STATIC=1``."""
    return os.environ.get("BLINDARRAY_STATIC") == "1"


def explore(draw: Callable[..., Figure], /, **choices: Iterable[Value]) -> None:
    """Show the figure that ``draw`` returns, with a slider for each of its arguments.

    In Jupyter the figure is redrawn at each move. While outputs are being stored, every
    combination is drawn once, and plain HTML sliders choose among the frames.

    Parameters
    ----------
    draw
        A pure function from keyword arguments to a new figure.
    choices
        Each argument's values, numbers or strings. A slider starts at the argument's default in
        ``draw`` if that is among them, and otherwise at the first.

    Examples
    --------
    >>> explore(draw, snr_db=[0, 10, 20], method=["music", "locate"])  # doctest: +SKIP
    """
    from IPython.display import HTML, display

    options = {name: _values(name, values) for name, values in choices.items()}
    start = _start(draw, options)
    display(HTML(_stored(draw, options, start)) if storing() else _live(draw, options, start))


def _values(name: str, values: Iterable[Value]) -> list[Value]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not listed:
        raise ValueError(f"{name} needs a list of values to slide over, got {values!r}.")
    return listed


def _start(draw: Callable[..., Figure], options: dict[str, list[Value]]) -> dict[str, int]:
    defaults = {name: p.default for name, p in inspect.signature(draw).parameters.items()}
    return {
        name: values.index(defaults[name]) if defaults.get(name) in values else 0
        for name, values in options.items()
    }


def _label(value: Value) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _render(draw: Callable[..., Figure], setting: dict[str, Value], image_format: str) -> bytes:
    figure = draw(**setting)
    if not isinstance(figure, Figure):
        raise TypeError(f"draw must return a Matplotlib figure, got {type(figure).__name__}.")
    image = io.BytesIO()
    figure.savefig(image, format=image_format)
    plt.close(figure)
    return image.getvalue()


def _live(
    draw: Callable[..., Figure], options: dict[str, list[Value]], start: dict[str, int]
) -> object:
    import ipywidgets

    sliders = {
        name: ipywidgets.SelectionSlider(
            options=[(_label(value), value) for value in values],
            index=start[name],
            description=name,
            continuous_update=False,
            style={"description_width": "9em"},
            layout={"width": "32em", "max_width": "100%"},
        )
        for name, values in options.items()
    }

    def frame() -> bytes:
        return _render(draw, {name: slider.value for name, slider in sliders.items()}, "png")

    picture = ipywidgets.Image(value=frame(), format="png", layout={"align_self": "flex-start"})
    messages = ipywidgets.Output()  # without it, an error in draw goes only to the log console

    @messages.capture(clear_output=True)
    def redraw(_change: object) -> None:
        picture.value = frame()

    for slider in sliders.values():
        slider.observe(redraw, "value")
    return ipywidgets.VBox([*sliders.values(), messages, picture])


def _stored(
    draw: Callable[..., Figure], options: dict[str, list[Value]], start: dict[str, int]
) -> str:
    n_frames = math.prod(map(len, options.values()))
    if n_frames > MAX_FRAMES:
        raise ValueError(f"A stored widget holds at most {MAX_FRAMES} frames, got {n_frames}.")

    parts = []
    for name, values in options.items():
        labels = "".join(
            f"<span{' hidden' * (i != start[name])}>{html.escape(_label(value))}</span>"
            for i, value in enumerate(values)
        )
        parts.append(
            '<label style="display:flex;flex-wrap:wrap;gap:0 .8em;align-items:center">'
            f'<span style="min-width:7em">{html.escape(name)}</span>'
            f'<input type="range" min="0" max="{len(values) - 1}" value="{start[name]}"'
            f' autocomplete="off" style="width:min(14em,40%)"><span>{labels}</span></label>'
        )
    for indices in itertools.product(*(range(len(values)) for values in options.values())):
        setting = {name: options[name][i] for name, i in zip(options, indices, strict=True)}
        image = base64.b64encode(_render(draw, setting, "webp")).decode()
        caption = html.escape(", ".join(f"{name} = {_label(v)}" for name, v in setting.items()))
        parts.append(
            f'<img{" hidden" * (indices != tuple(start.values()))} alt="{caption}"'
            f' style="max-width:100%" src="data:image/webp;base64,{image}">'
        )
    body = "\n".join(parts)
    return f'<div class="explore tex2jax_ignore" oninput="{_SHOW_FRAME}">\n{body}\n</div>'
