"""A figure with a slider."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

from IPython.display import display

from batchlab.teaching import canvas

WIDGET = "application/vnd.jupyter.widget-view+json"


def explore(draw: Callable[[Any], None], label: str, values: Sequence[Any], start: Any) -> None:
    """Show the figure that `draw(value)` makes, under a slider that runs through `values`.

    The output also holds the figure at `start` as a plain picture, for pages with no kernel.
    """
    import ipywidgets

    def picture(value: Any) -> tuple[str, dict[str, str]]:
        with canvas.held_back() as figures:
            draw(value)
        [bundle] = figures
        return next(kind for kind in bundle if kind.startswith("image/")), bundle

    def redraw(change: dict[str, Any]) -> None:
        kind, bundle = picture(change["new"])
        image.value = base64.b64decode(bundle[kind])

    kind, still = picture(start)
    image = ipywidgets.Image(value=base64.b64decode(still[kind]), format=kind.partition("/")[2])
    slider = ipywidgets.SelectionSlider(
        options=list(values),
        value=start,
        description=label,
        continuous_update=False,
        layout={"width": "30em", "max_width": "100%"},
    )
    slider.observe(redraw, "value")
    box = ipywidgets.VBox([slider, image], layout={"align_items": "flex-start"})
    view = {"model_id": box.model_id, "version_major": 2, "version_minor": 0}
    display({**still, WIDGET: view}, raw=True)
