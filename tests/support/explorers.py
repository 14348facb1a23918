"""An explorer without a browser: its state as the browser would get it, and its controls."""

import json
from html import unescape

import ipywidgets

import armviz as av


class Driver:
    def __init__(self, subject=None, select=None, **options):
        self.explorer = av.explore(subject, select, **options)
        self.graph = self.explorer.graph
        self._surface, self.form = self.explorer.children

    def __getattr__(self, part):
        assert self.explorer.wait(30)
        state = getattr(self._surface, part)
        return json.loads(state) if isinstance(state, bytes) else state

    def do(self, action, content=None, **arguments):
        self.explorer.handle({"action": action, **arguments}, content and [content])

    def controls(self, field, kind=ipywidgets.ValueWidget):
        """The widgets of a kind inside a field's box."""
        boxes = [box for box in walk(self.form) if f"armviz-field-{field}" in box._dom_classes]
        return [widget for box in boxes for widget in walk(box) if isinstance(widget, kind)]

    def boxes(self, field):
        """A field's boxes for single numbers."""
        texts = self.controls(field, ipywidgets.Text)
        return [box for box in texts if "armviz-entry-box" in box._dom_classes]

    def type(self, field, value, position=0):
        """Text goes into a field's first box, and a number into a box for one."""
        boxes = (
            self.controls(field, ipywidgets.Text) if isinstance(value, str) else self.boxes(field)
        )
        boxes[position].value = str(value)

    def refusal(self, field):
        labels = self.controls(field, ipywidgets.HTML)
        return next((unescape(x.value) for x in labels if "armviz-refusal" in x._dom_classes), None)

    def panel(self, caption):
        return next(panel for panel in self.values["panels"] if panel["caption"] == caption)

    def numbers_of(self, caption):
        return self.panel(caption)["grid"]["numbers"]

    def marked(self, mark):
        """The layers whose cards have a mark."""
        cards, flags = self.scene["cards"], self.marks["flags"]
        return [card["layer"] for card, bits in zip(cards, flags, strict=True) if bits & mark]

    @property
    def messages(self):
        return [item["message"] for item in self.problems["items"]]


def walk(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from walk(child)
