"""The one anywidget that draws all of the explorer but its form."""

import json
from typing import Any

import anywidget
import traitlets

from armviz.view.browser_code import joined


def packed(**data: object) -> bytes:
    """As one buffer, which Jupyter passes on without walking ten thousand cards."""
    return json.dumps(data, separators=(",", ":"), check_circular=False).encode()


def _part(**metadata: Any) -> Any:
    return traitlets.Any(None, allow_none=True).tag(sync=True, **metadata)


class Surface(anywidget.AnyWidget):
    """Each trait is the whole state of one part, so a reloaded page finds all that it needs."""

    _esm = joined(".js")
    _css = joined(".css")

    scene = _part()
    patch = _part()
    marks = _part()
    sizes = _part()
    overlay = _part()
    toolbar = _part()
    palette = _part()
    place = _part()
    inspector = _part()
    provenance = _part()
    values = _part()
    pending = _part()
    trace = _part()
    numbers = _part()
    problems = _part()
    changes = _part()
    notice = _part()

    full_window = _part()
    """Whether it fills the window. The browser sets it too."""

    gesture = _part(echo_update=False)
    """From the browser: a hover or drag. As a trait, the latest wins when the kernel is busy."""

    def show(self, **parts: Any) -> None:
        """Send the parts that changed, in one message."""
        with self.hold_sync():
            for name, state in parts.items():
                setattr(self, name, state)
