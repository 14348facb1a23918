"""One widget kept in step with a value. Only what the user does to the widget is an edit."""

from collections.abc import Callable
from typing import Any

_NOTHING = object()


class Binding:
    """Gestures may be reported on any thread, and are handled later, on the kernel's loop.

    A widget is never sent the answer to its own gesture: by the time that arrives, the user may
    have dragged or typed further.
    """

    def __init__(
        self,
        widget: Any,
        shown: Callable[[Any], Any],
        on_gesture: Callable[["Binding", Any, int], None],
    ) -> None:
        """The widget holds `shown(value)`. `on_gesture` gets its new state, and `writes` so far."""
        self.widget, self._shown, self._on_gesture = widget, shown, on_gesture
        self._state: object = _NOTHING
        self._writing: object = _NOTHING
        self._writes = 0
        self._is_ahead = False
        widget.observe(self._on_change, "value")

    def show(self, value: Any) -> None:
        state = self._shown(value)
        if state != self._state and not self._is_ahead:
            self._writing, self._writes = state, self._writes + 1
            self.widget.value = state
        self._state, self._writing, self._is_ahead = state, _NOTHING, False

    def accept(self, writes: int) -> None:
        """The gesture has made the next value, which the widget holds, unless it was written to."""
        self._is_ahead, self._state = writes == self._writes, _NOTHING

    def revert(self) -> None:
        """Have the next `show` replace what the user left in the widget."""
        self._state = _NOTHING

    def _on_change(self, change: Any) -> None:
        if change.new != self._writing:
            self._on_gesture(self, change.new, self._writes)
