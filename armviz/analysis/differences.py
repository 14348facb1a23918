"""The result of a comparison, and how it prints."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from armviz.core.dtypes import Array
from armviz.core.encoding import decode
from armviz.core.tables import Cells, html_table, text_lines
from armviz.core.tensor import Tensor
from armviz.core.text import counted, listing, shorten

_HEADER = ("", "Layer", "Other", "Max error", "Of range", "Note")
_WIDTHS = (1, 44, 44, 12, 12, 80)
_MOST_ROWS = 60
_MOST_NAMES = 8


class Difference(NamedTuple):
    """How far one tensor's real values are from those of a reference."""

    largest: float
    rms: float
    range: float
    """Of the reference's finite values; their size, if they are all the same."""
    signal: float
    """The root mean square of the reference."""

    @classmethod
    def between(cls, reference: Array, other: Array) -> "Difference":
        """A NaN or infinity counts as equal to its like, and as infinitely far from all else."""
        wanted = reference.astype(np.result_type(np.float32, reference.dtype)).ravel()
        finite = wanted[np.isfinite(wanted)]
        with np.errstate(all="ignore"):
            errors = np.abs(wanted - other.ravel())
            if not np.isfinite(errors).all():
                same = (wanted == other.ravel()) | (np.isnan(wanted) & np.isnan(other.ravel()))
                errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
            spread = (float(np.ptp(finite)) or abs(float(finite[0]))) if finite.size else 0.0
            return cls(float(errors.max(initial=0)), _rms(errors), spread, _rms(finite))

    @property
    def relative(self) -> float:
        return self.largest / self.range if self.range else np.inf if self.largest else 0.0


def differences(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> list[Difference]:
    return [
        Difference.between(decode(x.array, x.info), decode(y.array, y.info))
        for x, y in zip(ours, theirs, strict=False)
    ]


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float64).sum() / max(values.size, 1)))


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


@dataclass(frozen=True, repr=False)
class Comparison:
    """Layers by name: `added` ones are the second graph's, and all others the first's."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    rows: list[Row]
    """Producers before consumers."""

    @property
    def first_divergence(self) -> str | None:
        return next((row.layer for row in self.rows if row.diverges), None)

    def _summary(self) -> list[str]:
        compared = sum(row.max_error is not None for row in self.rows)
        first = self.first_divergence
        verdict = (
            "No layer diverges" if first is None else f"First to diverge: {shorten(first, 200)}"
        )
        lines = [f"{verdict} ({counted(compared, 'layer')} compared)"]
        groups = {"Added": self.added, "Removed": self.removed, "Changed": self.changed}
        for label, names in groups.items():
            shown = [shorten(name, 40) for name in names[:_MOST_NAMES]]
            more = [f"{len(names) - len(shown):,} more"] if len(names) > len(shown) else []
            lines += [f"{label}: {listing(shown + more)}"] if names else []
        return lines

    def _table(self) -> list[Cells]:
        """The header and the rows around the first divergence, without the empty columns."""
        first = next((at for at, row in enumerate(self.rows) if row.diverges), 0)
        start = max(min(first - 5, len(self.rows) - _MOST_ROWS), 0)
        shown = self.rows[start : start + _MOST_ROWS]
        rows = [*_gap(start), *map(_cells, shown), *_gap(len(self.rows) - start - len(shown))]
        used = [not title or any(row[at] for row in rows) for at, title in enumerate(_HEADER)]
        return [list(compress(row, used)) for row in (_HEADER, *rows)]

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), *text_lines(self._table())])

    def _repr_html_(self) -> str:
        headline, *others = map(html.escape, self._summary())
        summary = "<br>".join([f"<b>{headline}</b>", *others])
        header, *rows = self._table()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{summary}{html_table(header, rows)}</div>'
        )


def _gap(count: int) -> list[Cells]:
    return [("", f"… {count:,} more in .rows", "", "", "", "")] if count else []


def _cells(row: Row) -> tuple[str, ...]:
    cells = (
        "✖" * row.diverges,
        row.layer,
        "" if row.other == row.layer else row.other,
        "–" if row.max_error is None else f"{row.max_error:.3g}",
        "–" if row.relative_error is None else f"{100 * row.relative_error:.3g}%",
        row.note,
    )
    return tuple(map(shorten, cells, _WIDTHS))
