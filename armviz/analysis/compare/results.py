"""The result of a comparison, and how it prints."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

from armviz.core.errors import RunError
from armviz.core.inference.diagnostics import omissions
from armviz.core.ir.names import abbreviations
from armviz.core.tables import Cells, html_block, html_table, text_lines
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.text import counted, listing, shorten

_HEADER = ("", "Layer", "Other", "Max error", "Of range", "Note")
_NAME_WIDTH, _NOTE_WIDTH = 44, 80
_MOST_ROWS = 60
_MOST_NAMES = 8


@dataclass(frozen=True)
class Row:
    """One pair of layers. The errors are None if the values cannot be compared."""

    layer: str
    other: str
    max_error: float | None
    relative_error: float | None
    """`max_error` as a share of the range of the values."""
    note: str = ""
    diverges: bool = False
    obstacle: str = ""
    """Why the layers could not be compared. Empty if they were."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """Layers by name: `added` ones are the second graph's, and all others the first's."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    rows: list[Row]
    """Producers before consumers; then the outputs that come from other layers than before."""
    sizes: dict[str, Shape] = field(default_factory=dict)
    """The shapes of the data for the inputs whose sizes are open."""

    @property
    def diverging(self) -> list[str]:
        return [*dict.fromkeys(row.layer for row in self.rows if row.diverges)]

    @property
    def unchecked(self) -> dict[str, str]:
        """The layers that could not be compared, each with the reason."""
        return {row.layer: row.obstacle for row in self.rows if row.obstacle}

    @property
    def first_divergence(self) -> str | None:
        """None means that no layer diverges. If some were not compared, it raises instead."""
        if not (self.diverging or self._is_complete):
            raise RunError(f"{self.headline}.", *self.caveats)
        return next(iter(self.diverging), None)

    @property
    def headline(self) -> str:
        count = counted(len({r.layer for r in self.rows if r.max_error is not None}), "layer")
        short = abbreviations(frozenset(self.sizes), _NAME_WIDTH)
        sizes = [f"{short[n]} at {format_shape(s)}" for n, s in self.sizes.items()]
        scope = f"{count} compared"
        if sizes:
            scope += f", with {listing(sizes, most=_MOST_NAMES)}"
        if diverging := self.diverging:
            return f"First to diverge: {shorten(diverging[0], 200)} ({scope})"
        return f"{'No layer diverges' if self._is_complete else 'No verdict'} ({scope})"

    @property
    def caveats(self) -> list[str]:
        return omissions(self.unchecked, "compared")

    @property
    def _is_complete(self) -> bool:
        return bool(self.rows) and not self.unchecked

    def _summary(self) -> list[str]:
        lines = [self.headline, *self.caveats]
        groups = {"Added": self.added, "Removed": self.removed, "Changed": self.changed}
        for label, names in groups.items():
            if names:
                short = abbreviations(frozenset(names), _NAME_WIDTH)
                lines.append(f"{label}: {listing(map(short.get, names), most=_MOST_NAMES)}")
        return lines

    def _table(self) -> list[Cells]:
        """The header and the rows around the first divergence, without the empty columns."""
        first = next((at for at, row in enumerate(self.rows) if row.diverges), 0)
        start = max(min(first - 5, len(self.rows) - _MOST_ROWS), 0)
        shown = self.rows[start : start + _MOST_ROWS]
        names = frozenset(name for row in shown for name in (row.layer, row.other))
        cells = (_cells(row, abbreviations(names, _NAME_WIDTH)) for row in shown)
        rows = [*_gap(start), *cells, *_gap(len(self.rows) - start - len(shown))]
        used = [not title or any(row[at] for row in rows) for at, title in enumerate(_HEADER)]
        return [list(compress(row, used)) for row in (_HEADER, *rows)]

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), *text_lines(self._table())])

    def _repr_html_(self) -> str:
        headline, *others = map(html.escape, self._summary())
        summary = "<br>".join([f"<b>{headline}</b>", *others])
        header, *rows = self._table()
        return html_block(summary + html_table(header, rows))


def _gap(count: int) -> list[Cells]:
    return [("", f"… {count:,} more in .rows", "", "", "", "")] if count else []


def _cells(row: Row, short: Mapping[str, str]) -> Cells:
    return (
        "✖" * row.diverges,
        short[row.layer],
        "" if row.other == row.layer else short[row.other],
        "–" if row.max_error is None else f"{row.max_error:.3g}",
        "–" if row.relative_error is None else f"{100 * row.relative_error:.3g}%",
        shorten(row.note, _NOTE_WIDTH),
    )
