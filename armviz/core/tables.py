"""Tables and blocks of text, for a terminal or a notebook."""

import html
from collections.abc import Container, Iterable, Sequence

from rich.cells import cell_len

Cells = Sequence[str]


def text_lines(rows: Sequence[Cells], right: Container[int] = ()) -> list[str]:
    """One line a row, with the columns lined up. Those in `right` are set flush right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if column in right else cell + gap

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]


def html_block(content: str, tag: str = "div", style: str = "") -> str:
    """An element that MathJax skips, so that dollar signs in a name stay as they are."""
    styled = style and f' style="{style}"'
    return f'<{tag} class="tex2jax_ignore mathjax_ignore"{styled}>{content}</{tag}>'


def html_table(header: Cells, rows: Iterable[Cells]) -> str:
    body = "".join(_html_row("td", cells) for cells in rows)
    head = _html_row("th", header)
    return f'<table style="margin-left:0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _html_row(tag: str, cells: Cells) -> str:
    opening = f'<{tag} style="text-align:left;white-space:nowrap">'
    return f"<tr>{''.join(f'{opening}{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"
