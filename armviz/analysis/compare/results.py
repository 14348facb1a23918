"""The result of a comparison, and how it prints."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from armviz.core.errors import RunError
from armviz.core.inference.diagnostics import omissions
from armviz.core.ir.names import abbreviations
from armviz.core.tables import Cells, html_block, html_table, text_lines
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.text import counted, listing, shorten

_HEADER = ("", "Layer", "Other", "Own error", "Own SNR", "Accumulated", "SNR", "Of range", "Note")
_NAME_WIDTH, _NOTE_WIDTH = 44, 100
_MOST_ROWS = 60
_MOST_NAMES, _MOST_OUTPUTS, _MOST_LOSSY = 8, 4, 3


@dataclass(frozen=True)
class Deviation:
    """How far some real values are from those of the reference."""

    max_error: float
    rms_error: float
    relative_error: float
    """`max_error` as a share of the range of the values."""
    snr: float
    """The signal-to-noise ratio in decibels. Infinite if the values are the same."""
    step: float | None = None
    """The real size of one step, if either tensor is quantized."""

    @property
    def steps(self) -> float | None:
        """`max_error` in steps."""
        return self.step and self.max_error / self.step

    def __str__(self) -> str:
        if not self.max_error:
            return "the same"
        steps = f" ({self.steps:.3g} steps)" if self.step else ""
        return f"up to {self.max_error:.3g}{steps} apart, SNR {decibels(self.snr)}"


@dataclass(frozen=True)
class Row:
    """One pair of layers. The errors are None if the values cannot be compared."""

    layer: str
    other: str
    max_error: float | None = None
    """That of `accumulated`; against a runtime, that of `own`."""
    relative_error: float | None = None
    note: str = ""
    diverges: bool = False
    obstacle: str = ""
    """Why the layers could not be compared. Empty if they were."""
    own: Deviation | None = None
    """When both layers are given the reference's inputs."""
    accumulated: Deviation | None = None
    """When each graph runs from its inputs."""
    includes: tuple[str, ...] = ()
    """The layers of the first graph that count as this one, such as its Quantize."""

    def with_errors(self, own: Deviation, accumulated: Deviation, **changes: Any) -> "Row":
        changes |= {
            "max_error": accumulated.max_error,
            "relative_error": accumulated.relative_error,
        }
        return replace(self, own=own, accumulated=accumulated, **changes)


def decibels(snr: float) -> str:
    return f"{snr:.1f} dB" if math.isfinite(snr) else "exact" if snr > 0 else "-∞ dB"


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
    outputs: dict[str, Deviation] = field(default_factory=dict)
    """How far the final outputs are apart, by the first graph's names for them."""
    made_up: list[str] = field(default_factory=list)
    """The inputs that had no data, and were given a sample."""
    other_signatures: list[str] = field(default_factory=list)
    """Those of either model that were not compared."""

    @property
    def agrees(self) -> bool:
        """Whether every layer was compared, and none diverges."""
        return self._is_complete and not self.diverging

    @property
    def lossiest(self) -> list[Row]:
        """The rows with an error of their own, the lowest signal-to-noise ratio first."""
        lossy = [row for row in self.rows if row.own and row.own.max_error]
        return sorted(lossy, key=lambda row: row.own.snr if row.own else 0)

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
        scope = f"{count} compared" + ", of one signature" * bool(self.other_signatures)
        if sizes:
            scope += f", with {listing(sizes, most=_MOST_NAMES)}"
        if diverging := self.diverging:
            return f"First to diverge: {shorten(diverging[0], 200)} ({scope})"
        return f"{'No layer diverges' if self._is_complete else 'No verdict'} ({scope})"

    @property
    def caveats(self) -> list[str]:
        lines = omissions(self.unchecked, "compared")
        if self.other_signatures:
            names = _named(self.other_signatures)
            lines.append(f"Only the open signature was compared, not {names}.")
        if self.made_up:
            lines.append(f"The data for {_named(self.made_up)} is made up.")
        return lines

    @property
    def output_lines(self) -> list[str]:
        """How far the outputs are apart. Of many, the furthest."""
        names = sorted(self.outputs, key=lambda name: self.outputs[name].snr)
        short = abbreviations(frozenset(names), _NAME_WIDTH)
        lines = [f"Output {short[name]}: {self.outputs[name]}" for name in names[:_MOST_OUTPUTS]]
        rest = len(names) - len(lines)
        return lines + [f"{counted(rest, 'more output')}, no further apart"] * bool(rest)

    @property
    def _is_complete(self) -> bool:
        return bool(self.rows) and not self.unchecked

    def _summary(self) -> list[str]:
        lines = [self.headline, *self.caveats, *self.output_lines]
        if worst := self.lossiest[:_MOST_LOSSY]:
            short = abbreviations(frozenset(row.layer for row in worst), _NAME_WIDTH)
            named = (f"{short[row.layer]} ({decibels(row.own.snr)})" for row in worst if row.own)
            lines.append(f"Largest own errors: {listing(named)}")
        groups = {"Added": self.added, "Removed": self.removed, "Changed": self.changed}
        return lines + [f"{label}: {_named(names)}" for label, names in groups.items() if names]

    def _table(self, most: int = _MOST_ROWS) -> list[Cells]:
        """The header and the rows around the first divergence, without the empty columns."""
        first = next((at for at, row in enumerate(self.rows) if row.diverges), 0)
        start = max(min(first - 5, len(self.rows) - most), 0)
        shown = self.rows[start : start + most]
        names = frozenset(name for row in shown for name in (row.layer, row.other))
        cells = (_cells(row, abbreviations(names, _NAME_WIDTH)) for row in shown)
        rows = [*_gap(start), *cells, *_gap(len(self.rows) - start - len(shown))]
        used = [not title or any(row[at] for row in rows) for at, title in enumerate(_HEADER)]
        return [list(compress(row, used)) for row in (_HEADER, *rows)]

    def lines(self, every_row: bool = False) -> list[str]:
        table = self._table(len(self.rows)) if every_row else self._table()
        return [*self._summary(), *text_lines(table)]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        headline, *others = map(html.escape, self._summary())
        summary = "<br>".join([f"<b>{headline}</b>", *others])
        header, *rows = self._table()
        return html_block(summary + html_table(header, rows))


def _named(names: list[str]) -> str:
    short = abbreviations(frozenset(names), _NAME_WIDTH)
    return listing(map(short.get, names), most=_MOST_NAMES)


def _gap(count: int) -> list[Cells]:
    return [("", f"… {count:,} more rows", *[""] * (len(_HEADER) - 2))] if count else []


def _figures(error: Deviation | None) -> tuple[str, str]:
    if error is None:
        return "–", ""
    return f"{error.max_error:.3g}", decibels(error.snr) if error.max_error else ""


def _cells(row: Row, short: Mapping[str, str]) -> Cells:
    return (
        "✖" * row.diverges,
        short[row.layer],
        "" if row.other == row.layer else short[row.other],
        *_figures(row.own),
        *_figures(row.accumulated),
        "–" if row.relative_error is None else f"{100 * row.relative_error:.3g}%",
        shorten(row.note, _NOTE_WIDTH),
    )
