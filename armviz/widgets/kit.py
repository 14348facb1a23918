"""Making a form's widgets with few messages, and closing them again."""

from functools import cache
from typing import Any

import ipywidgets


class Kit:
    """Makes one form's widgets, and closes them all. They share a layout, as each costs a comm."""

    def __init__(self) -> None:
        self._layout = ipywidgets.Layout()
        self._styles: dict[type, Any] = {}
        self._made: list[Any] = []

    def make(self, kind: Any, *classes: str, **traits: Any) -> Any:
        if (style := getattr(kind, "style", None)) is not None:
            if style.klass not in self._styles:
                self._styles[style.klass] = style.klass()
            traits["style"] = self._styles[style.klass]
        self._made.append(_echoing_last(kind)(layout=self._layout, _dom_classes=classes, **traits))
        return self._made[-1]

    def label(self, text: str, tooltip: str = "", *classes: str) -> Any:
        return self.make(ipywidgets.Label, "armviz-label", *classes, value=text, tooltip=tooltip)

    def row(self, children: list[Any], *classes: str) -> Any:
        return self.make(ipywidgets.Box, "armviz-row", *classes, children=children)

    def close(self) -> None:
        for widget in (*self._made, *self._styles.values(), self._layout):
            widget.close()


class _EchoLast(ipywidgets.Widget):  # type: ignore[misc]
    """ipywidgets echoes a change to all pages before handling it. Here the result goes first."""

    _echo: tuple[Any, Any] | None = None

    def set_state(self, sync_data: dict[str, Any]) -> None:
        try:
            super().set_state(sync_data)
        finally:
            self._send_echo()

    def _send(self, msg: dict[str, Any], buffers: Any = None) -> None:
        self._send_echo()  # This widget's own messages keep their order.
        if msg.get("method") == "echo_update":
            self._echo = msg, buffers
        else:
            super()._send(msg, buffers)

    def _send_echo(self) -> None:
        echo, self._echo = self._echo, None
        if echo:
            super()._send(*echo)


@cache
def _echoing_last(kind: type) -> Any:
    return type(kind.__name__, (kind, _EchoLast), {})
