"""Each output size as the formula that its shape rule computed it with."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from armviz.analysis.conditions.evaluating import outputs_with_formulas
from armviz.analysis.explain.axes import axis_labels
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tables import html_block
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size, Token
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import printable

_MOST_TOKENS = 48
_MOST_OUTPUTS = 4


@dataclass(frozen=True)
class Part:
    """A piece of a formula, in words and in numbers, with the field or input axis it reads."""

    words: str
    number: str
    field: str | None = None
    index: tuple[int, ...] = ()
    slot: str | None = None
    axis: int | None = None


@dataclass(frozen=True)
class SizeFormula:
    label: str
    parts: tuple[Part, ...]
    result: str
    general: str = ""
    """If named sizes are set: the formula of their names that the result is a case of."""

    @property
    def words(self) -> str:
        return "".join(part.words for part in self.parts)

    @property
    def numbers(self) -> str:
        return "".join(part.number for part in self.parts)

    @property
    def is_copy(self) -> bool:
        """Whether the size is just an input's."""
        return len(self.parts) == 1 and self.parts[0].axis is not None

    def __str__(self) -> str:
        """`H = input.H + before + after = 4 + 1 + 2 = 7`."""
        numbers = self.numbers if len(self.parts) > 1 else self.result
        words = self.words if self.words != self.numbers else numbers
        steps = dict.fromkeys([words, numbers, self.result, self.general or self.result])
        return " = ".join([self.label, *steps])


@dataclass(frozen=True, repr=False)
class Explanation:
    """How one layer's output shapes come about."""

    headline: str
    formulas: tuple[SizeFormula, ...]
    problems: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [*map(str, self.formulas), *(f"✖ {problem}" for problem in self.problems)]
        return "\n  ".join(map(printable, [self.headline, *lines]))

    def _repr_html_(self) -> str:
        return html_block(html.escape(repr(self)), "pre")


def explain(network: Network, name: str) -> Explanation:
    site = network.site(name)
    inputs = ", ".join(format_shape(x.fact.info.sizes) for x in site.data_inputs or site.inputs)
    outputs = ", ".join(map(_with_formula, outputs_with_formulas(network, name)))
    return Explanation(
        f"{name} ({site.layer.title}): {f'{inputs} → ' if inputs else ''}{outputs}",
        tuple(formulas(network, name)),
        tuple(error.message for error in site.errors),
    )


def _with_formula(info: TensorInfo) -> str:
    """`1×7×384 = batch×seq×384`, if the sizes are set."""
    return " = ".join(dict.fromkeys(map(format_shape, (info.sizes, info.dims))))


def formulas(network: Network, name: str) -> Iterator[SizeFormula]:
    site = network.site(name)
    labels = {
        x.slot: axis_labels(network, x.source) for x in site.inputs[:_MOST_TOKENS] if x.source
    }
    outputs = outputs_with_formulas(network, name)
    for index, sizes in enumerate(site.sizes[:_MOST_OUTPUTS]):
        own = axis_labels(network, Handle(name, index))
        prefix = f"output {index}, " if len(site.sizes) > 1 else ""
        for axis, size in enumerate(sizes or ()):
            label = own[axis] if axis < len(own) and own[axis].isalpha() else f"axis {axis}"
            result = "?" if size.dim is None else str(size.dim)
            general = _general(outputs[index], axis, size)
            yield SizeFormula(prefix + label, _parts(size, labels), result, general)


def _general(info: TensorInfo, axis: int, size: Size) -> str:
    """Nothing if a declaration has overruled the rule's size."""
    if info.sizes is None or info.dims is None or info.sizes[axis : axis + 1] != (size.dim,):
        return ""
    return "" if info.dims[axis] == size.dim else str(info.dims[axis])


def _parts(size: Size, labels: dict[str, list[str]]) -> tuple[Part, ...]:
    parts = [_part(token, labels) for token in islice(size.tokens(), _MOST_TOKENS + 1)]
    if len(parts) > _MOST_TOKENS:
        parts[-1] = Part(" …", " …")
    return tuple(parts)


def _part(token: Token, labels: dict[str, list[str]]) -> Part:
    number = str(token)
    if isinstance(token, AxisTerm):
        known = labels.get(token.slot, [])
        letter = known[token.axis] if token.axis < len(known) else ""
        words = f"{token.slot}.{letter}" if letter.isalpha() else f"{token.slot}[{token.axis}]"
        return Part(words, number, slot=token.slot, axis=token.axis)
    if isinstance(token, FieldTerm):
        words = token.label or token.field + "".join(f"[{n}]" for n in token.index)
        return Part(words, number, token.field, token.index)
    if isinstance(token, EntryTerm):
        return Part(f"entry {token.position} of {token.slot}", number, token.slot, slot=token.slot)
    return Part(number, number)
