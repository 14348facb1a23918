"""Making a form's widgets with few messages, and closing them again."""

from html import escape
from typing import Any

import ipywidgets


class Label(ipywidgets.HTML):  # type: ignore[misc]
    """Plain text. ipywidgets' label loads MathJax, which takes `$x$` in a name for a formula."""

    def __init__(self, text: str = "", **traits: Any) -> None:
        super().__init__(escape(text), **traits)

    def show(self, text: str) -> None:
        self.value = escape(text)


class WidgetFactory:
    """Makes widgets, and closes them all. They share a layout and styles, as each costs a comm."""

    def __init__(self, whole: "WidgetFactory | None" = None) -> None:
        """One that is part of a `whole` uses its layout and styles, and can be closed sooner."""
        self._whole: WidgetFactory = whole._whole if whole else self
        self._shared: dict[type, Any] = {}
        self._made: list[Any] = []

    def make(self, kind: Any, *classes: str, **traits: Any) -> Any:
        traits["layout"] = self._whole._one(ipywidgets.Layout)
        if (style := getattr(kind, "style", None)) is not None:
            traits["style"] = self._whole._one(style.klass)
        self._made.append(kind(_dom_classes=classes, **traits))
        return self._made[-1]

    def label(self, text: str, tooltip: str = "", *classes: str) -> Any:
        return self.make(Label, "armviz-label", *classes, text=text, tooltip=tooltip)

    def row(self, children: list[Any], *classes: str) -> Any:
        return self.make(ipywidgets.Box, "armviz-row", *classes, children=children)

    def close(self) -> None:
        for widget in (*self._made, *self._shared.values()):
            widget.close()

    def _one(self, kind: type) -> Any:
        if kind not in self._shared:
            self._shared[kind] = kind()
        return self._shared[kind]
