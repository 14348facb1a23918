"""Undo and redo, as snapshots. They share all that an edit leaves alone."""

import time
from collections import deque

from armviz.core.ir.network import Network

_MOST_STEPS = 200
_ONE_DRAG = 0.8
"""Changes to one control that follow each other within so many seconds are one step."""


class History:
    def __init__(self, start: Network) -> None:
        self.present = start
        self._past: deque[Network] = deque(maxlen=_MOST_STEPS)
        self._future: list[Network] = []
        self._last_drag: tuple[object, float] = (None, 0)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def record(self, network: Network, drag: object = None) -> None:
        """Note the graph's state, if it is new. `drag` names the slider that is making it."""
        if network.is_clone_of(self.present):
            return
        now = time.monotonic()
        last, then = self._last_drag
        if drag is None or drag != last or now - then > _ONE_DRAG:
            self._past.append(self.present)
        self.present, self._last_drag = network, (drag, now)
        self._future.clear()

    def undo(self) -> Network:
        if self._past:
            self._future.append(self.present)
            self.present, self._last_drag = self._past.pop(), (None, 0)
        return self.present

    def redo(self) -> Network:
        if self._future:
            self._past.append(self.present)
            self.present, self._last_drag = self._future.pop(), (None, 0)
        return self.present
