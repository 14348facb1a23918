"""The named sizes: a slider for each, with its conditions beside it."""

from functools import reduce
from typing import Any

import numpy as np

from armviz.analysis.conditions.evaluating import NamedSizes, failing_layer
from armviz.analysis.conditions.looking import guessed_sizes, looking_caveat
from armviz.analysis.conditions.merging import Condition
from armviz.core.dims.relations import satisfied
from armviz.core.dims.solving import Allowed
from armviz.core.errors import UsageError
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.text import printable
from armviz.widgets.form.parsing import parse_number
from armviz.widgets.panes.graph import GraphPane
from armviz.widgets.session import Pane, Session, action, local_action

_MOST_NAMES, _MOST_CONDITIONS = 64, 8
_LIVE_LAYERS = 250
"""Up to this, each step of a drag is an edit. Past it, only the drop is, and the steps preview."""
_SHORTEST_SLIDER, _LONGEST_SLIDER = 16, 2**31
_FARTHEST_LIMIT = 4096
"""A slider that reached a limit beyond this would be too coarse for the usual sizes."""


class SizesPane(Pane):
    def __init__(self, session: Session, graph_pane: GraphPane) -> None:
        super().__init__(session)
        self._graph_pane = graph_pane
        self._network: Network | None = None
        self._sizes: dict[str, int | None] = {}
        self._guessed: dict[str, int] = {}
        self._ends: dict[str, int] = {}

    def refresh(self) -> None:
        if self._network is not (network := self.session.network):
            self._sizes = dict(self._graph_pane.sizes)
            self._guessed = guessed_sizes(network) if None in self._sizes.values() else {}
            self._network = network
        self._show(self._sizes)

    def _show(self, sizes: NamedSizes) -> None:
        state = {
            "rows": [self._row(name, sizes) for name in [*sizes][:_MOST_NAMES]],
            "caveat": looking_caveat(self._guessed),
            "isLive": len(self.session.network) <= _LIVE_LAYERS,
            "isPreview": sizes != self._sizes,
        }
        self.session.surface.show(sizes=state if sizes else None)

    def _row(self, name: str, sizes: NamedSizes) -> dict[str, Any]:
        own = [each for each in self.session.report.conditions if name in each.names]
        shown = own[:_MOST_CONDITIONS]
        shown += [each for each in own[_MOST_CONDITIONS:] if each.holds(sizes) is False][:1]
        return {
            "name": name,
            "label": printable(name),
            "text": "" if sizes[name] is None else str(sizes[name]),
            "guessed": self._guessed.get(name),
            "end": self._end_of(name, own),
            "conditions": [self._condition(each, sizes) for each in shown],
        }

    def _condition(self, condition: Condition, sizes: NamedSizes) -> dict[str, Any]:
        layer = failing_layer(self.session.network, condition, sizes)
        return {
            "text": printable(str(condition)),
            "layer": layer,
            "label": short_name(self.session.network, layer, 60),
            "holds": condition.holds(sizes),
        }

    def _end_of(self, name: str, conditions: list[Condition]) -> int:
        """A slider reaches past the last size that works. Its end stays put during a drag."""
        size = self._sizes[name] or self._guessed.get(name, 1)
        limit = max((_limit_of(name, each) for each in conditions), default=0)
        end = max(self._ends.get(name, 0) if self._sizes[name] else 0, limit + limit // 4)
        if size > end:
            end = max(4 * size, _SHORTEST_SLIDER)
        self._ends[name] = end = min(end, _LONGEST_SLIDER)
        return end

    @action
    def set_size(self, name: str, text: str) -> None:
        """No text releases the name."""
        size = int(parse_number(text, int)) if text.strip() else None
        if size is not None and size < 0:
            raise UsageError(f"{printable(name)} cannot be negative.")
        self.session.graph.set_sizes({name: size})

    @local_action
    def preview_size(self, name: str, text: str) -> None:
        """Show the shapes and conditions at a size, from the formulas. The graph stays as it is."""
        if name in self._sizes:
            sizes = self._sizes | {name: int(text)}
            with self.session.surface.hold_sync():
                if sizes == self._sizes:
                    self._graph_pane.refresh()
                else:
                    self._graph_pane.preview(sizes)
                self._show(sizes)


def _limit_of(name: str, condition: Condition) -> int:
    """The greatest size that a condition allows, with its other names at 1. 0 if that is far."""
    if isinstance(condition.test, Allowed):
        greatest = condition.test.high or 0
    else:
        values = np.arange(1, 2 * _FARTHEST_LIMIT)
        sizes = dict.fromkeys(condition.names, 1) | {name: values}
        with np.errstate(all="ignore"):
            fits = reduce(np.logical_and, (satisfied(each, sizes) for each in condition.test))
        greatest = int((values * fits).max())
    return greatest if greatest <= _FARTHEST_LIMIT else 0
