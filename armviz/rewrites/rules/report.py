"""What the rules did to a graph, and how that prints."""

import html
from collections import Counter
from dataclasses import dataclass

from armviz.core.tables import Cells, html_block, html_table, text_lines
from armviz.core.text import counted, listing, shorten
from armviz.rewrites.rules.rule import Exactness

_HEADER = ("Rule", "Layer", "Change")
_MOST_ROWS, _NAME_WIDTH = 40, 48


@dataclass(frozen=True)
class Rewrite:
    """One use of a rule."""

    rule: str
    exactness: Exactness
    path: tuple[str, ...]
    """Of the layer that it was used on, which may be gone."""
    text: str
    removed: tuple[str, ...] = ()
    """The layers that went with it."""
    changed: tuple[str, ...] = ()
    """The layers that it added or edited, or gave another source."""

    @property
    def layer(self) -> str:
        return self.path[-1]

    @property
    def place(self) -> str:
        """The path as short text."""
        return shorten(" › ".join(self.path), _NAME_WIDTH)


class Rewrites(tuple[Rewrite, ...]):
    """In the order in which they were made."""

    __slots__ = ()

    @property
    def by_rule(self) -> dict[str, int]:
        """How often each rule was used, the most often first."""
        return dict(Counter(each.rule for each in self).most_common())

    @property
    def headline(self) -> str:
        uses = (f"{count:,} × {rule}" for rule, count in self.by_rule.items())
        return f"{counted(len(self), 'rewrite')}: {listing(uses)}" if self else "No rewrites"

    def _rows(self) -> list[Cells]:
        rows: list[Cells] = [(each.rule, each.place, each.text) for each in self[:_MOST_ROWS]]
        rest = len(self) - len(rows)
        return rows + [(f"… {rest:,} more", "", "")] * bool(rest)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(text_lines([_HEADER, *self._rows()]) if self else ())])

    def _repr_html_(self) -> str:
        table = html_table(_HEADER, self._rows()) if self else ""
        return html_block(f"<b>{html.escape(self.headline)}</b>{table}")
