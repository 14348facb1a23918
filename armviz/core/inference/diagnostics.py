"""What validation finds, as data: text, HTML and graph highlights all draw these objects."""

import html
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from armviz.core.choice import Choice
from armviz.core.tables import html_block
from armviz.core.text import counted, printable, shorten

if TYPE_CHECKING:
    from armviz.analysis.conditions.merging import Condition
    from armviz.core.ir.edits import Fix

_MOST_REASONS = 3
_VERDICTS = {None: "", True: " (holds)", False: " (broken)"}


class Code(Choice):
    """The kinds of fault. Their values are stable: programs may match on them."""

    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning = value, meaning
        return member

    UNCONNECTED = "unconnected", "An input slot has no source."
    CYCLE = "cycle", "A layer depends on its own output."
    INPUT_COUNT = "input-count", "The descriptor and the connected inputs disagree."
    DECLARED_SHAPE = "declared-shape", "A declared output shape differs from the inferred one."
    UNDECLARED_SHAPE = "undeclared-shape", "An output shape must be declared and is not."
    RANK = "rank", "A tensor has the wrong number of axes."
    AXIS = "axis", "A field names an axis that does not exist, or names one twice."
    FIELD_LENGTH = "field-length", "A list field has too few or too many entries."
    FIELD_VALUE = "field-value", "A field is outside its valid range."
    FIELD_CONFLICT = "field-conflict", "Two fields exclude or contradict each other."
    SHAPE_MISMATCH = "shape-mismatch", "Sizes that must be equal are not."
    BROADCAST = "broadcast", "Two sizes differ and neither is 1."
    CHANNELS = "channels", "Weights or a bias do not fit the channels that they apply to."
    WINDOW = "window", "A kernel or window does not fit in its padded input."
    DIVISIBLE = "divisible", "A size cannot be divided into equal parts."
    ELEMENT_COUNT = "element-count", "A reshape would change the number of elements."
    OUT_OF_BOUNDS = "out-of-bounds", "A slice, view, crop or index reaches outside its tensor."
    VIEWS = "views", "A Concat's views overlap or leave a gap."
    INPUT_TYPE = "input-type", "An input has a data type that the layer does not take."
    OUTPUT_TYPE = "output-type", "An output is declared with a type that the layer cannot give."
    QUANTIZATION = "quantization", "A scale or offset is invalid, missing or not the one needed."
    OPERATOR = "operator", "An operator does not exist in its model's version of the format."
    ATTRIBUTE = "attribute", "An operator's attribute or option is unknown, missing or invalid."
    OUTPUT_COUNT = "output-count", "An operator has too few or too many outputs."
    DUPLICATE = "duplicate", "A file gives two operators, or two tensors, one name."
    ORDER = "order", "An operator comes before the one whose output it reads."
    CHANGED_BATCH = "changed-batch", "An edited input's extra elements become a batch."
    BAKED_SIZE = "baked-size", "A size is free, but only one value of it works."
    NO_SIZE_WORKS = "no-size-works", "The conditions on a named size contradict each other."
    UNSUPPORTED = "unsupported", "armviz cannot compute this operator or setting."
    RUNTIME_DEPARTS = "runtime-departs", "The runtime departs from its format's specification here."
    ARMNN_REFUSES = "armnn-refuses", "Arm NN 23.08 would refuse this layer."
    ARMNN_MISCOMPUTES = "armnn-miscomputes", "Arm NN 23.08 would run this layer and be wrong."
    NO_KERNEL = "no-kernel", "The installed ONNX Runtime cannot run this valid operator on a CPU."
    LAYER_BUG = "layer-bug", "The layer's own shape rule, or in the explorer its workload, raised."


class Severity(Choice):
    Error = auto()
    Warning = auto()


class Clash(NamedTuple):
    """An input that takes part in a fault, and the axis to blame if there is one."""

    slot: str
    axis: int | None = None


class Fault(Exception):  # noqa: N818 - a finding, which a rule may raise to stop at
    """A broken rule, as a layer states it. The engine adds the layer's name.

    `text` gives the rule and then the numbers: "the input must have 4 axes, but x has 3".
    `suggest` lists field changes that might repair it; each is tried before it is offered.
    """

    def __init__(
        self,
        code: Code,
        text: str,
        *,
        field: str | None = None,
        slot: str | None = None,
        clashes: Sequence[Clash] = (),
        suggest: Sequence[Mapping[str, Any]] = (),
        severity: Severity = Severity.Error,
    ) -> None:
        super().__init__(text)
        self.code, self.text, self.severity = code, text, severity
        self.field, self.slot = field, slot or (clashes[0].slot if clashes else None)
        self.clashes, self.suggest = tuple(clashes), tuple(suggest)


@dataclass(frozen=True, repr=False)
class Diagnostic:
    """One fault or warning, on one layer."""

    code: Code
    severity: Severity
    layer: str
    message: str
    field_name: str | None = None
    slot: str | None = None
    clashes: tuple[Clash, ...] = ()
    suggest: tuple[Mapping[str, Any], ...] = field(default=(), compare=False)
    find_fixes: "Callable[[Diagnostic], list[Fix]] | None" = field(default=None, compare=False)
    inner: tuple[str, ...] = ()
    """The way to the faulty layer inside a subgraph: field, layer, field, layer..."""
    rule: str | None = None
    """Which of a target's rules is broken, such as "parser/resize-flag". Programs may match it."""
    signature: str | None = None
    """The signature that holds the layer, unless that is the open one."""
    nested: "Diagnostic | None" = field(default=None, compare=False)
    """The fault as the subgraph itself has it."""

    @property
    def path(self) -> tuple[str, ...]:
        return (*(() if self.signature is None else [self.signature]), self.layer, *self.inner)

    @property
    def innermost(self) -> "Diagnostic":
        """The fault as the network that holds the faulty layer has it."""
        if self.nested:
            return self.nested.innermost
        if len(path := self.path) == 1:
            return self
        return replace(self, layer=path[-1], inner=(), signature=None)

    @property
    def identity(self) -> object:
        """What stays the same about a fault while its numbers change."""
        place = self.nested.identity if self.nested else self.inner
        return self.layer, self.code, self.rule, self.field_name, self.slot, self.clashes, place

    @property
    def text(self) -> str:
        """The message without the layer's name and the full stop."""
        return self.message.removeprefix(printable(f"{self.layer}: ")).removesuffix(".")

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.Error

    @cached_property
    def fixes(self) -> "list[Fix]":
        """Repairs that were tried on a clone and removed this fault; worked out on first use."""
        return self.find_fixes(self) if self.find_fixes else []

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<{self.severity.lower()} {self.code}: {self.message}>"


def omissions(reasons: Mapping[str, str], verb: str = "checked") -> list[str]:
    """What a check left out, from the reason for each such layer: a line for each reason."""
    counts = [*Counter(reasons.values()).items()]
    lines = [f"{counted(count, 'layer')} not {verb}. {reason}" for reason, count in counts]
    if len(lines) > _MOST_REASONS + 1:
        rest = sum(count for _, count in counts[_MOST_REASONS:])
        lines[_MOST_REASONS:] = [f"{rest:,} more not {verb}, for other reasons."]
    return lines


@dataclass(frozen=True, repr=False)
class Report:
    """Every independent fault in a graph, in the order of its layers."""

    diagnostics: tuple[Diagnostic, ...]
    find_unchecked: Callable[[], dict[str, str]] = field(default=dict, compare=False)
    find_conditions: "Callable[[], dict[Condition, bool | None]]" = field(
        default=dict, compare=False
    )

    @cached_property
    def conditions(self) -> "dict[Condition, bool | None]":
        """What the named sizes must satisfy, and whether they do: None while one is free."""
        return self.find_conditions()

    @property
    def condition_lines(self) -> list[str]:
        return [
            f"{shorten(condition.layer, 60)} needs that {condition}{_VERDICTS[holds]}."
            for condition, holds in self.conditions.items()
        ]

    @cached_property
    def unchecked(self) -> dict[str, str]:
        """The layers whose rules could not all run, each with the reason."""
        return self.find_unchecked()

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.is_error]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if not found.is_error]

    @property
    def ok(self) -> bool:
        """Whether there is no error. Warnings do not count."""
        return not self.errors

    @property
    def headline(self) -> str:
        counts = ((len(self.errors), "error"), (len(self.warnings), "warning"))
        parts = [counted(*count) for count in counts if count[0]]
        if self.ok and self.unchecked:
            parts.append(f"{counted(len(self.unchecked), 'layer')} not fully checked")
        return ", ".join(parts) or "No problems"

    @property
    def caveats(self) -> list[str]:
        """Why layers went unchecked. Only a report with no errors needs to say so."""
        return omissions(self.unchecked, "fully checked") if self.ok else []

    def unlisted(self, most: int | None) -> list[str]:
        """The line that ends a list of the first diagnostics, if there are more."""
        rest = len(self.diagnostics) - len(self.diagnostics[:most])
        return [f"… {rest:,} more"] if rest else []

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self.diagnostics)

    def __repr__(self) -> str:
        lines = (f"  {d.severity.lower()} [{d.code}] {d.message}" for d in self.diagnostics)
        notes = (f"  {line}" for line in (*self.condition_lines, *self.caveats))
        return "\n".join([self.headline, *lines, *notes])

    def _repr_html_(self) -> str:
        return self.as_html()

    def as_html(self, most: int | None = None) -> str:
        """It lists at most so many diagnostics, and counts them all."""
        items = "".join(
            f"<li>{'✖' if d.is_error else '▲'} {html.escape(d.message)} <code>{d.code}</code></li>"
            for d in self.diagnostics[:most]
        )
        notes = (*self.unlisted(most), *self.condition_lines, *self.caveats)
        items += "".join(f"<li>{html.escape(line)}</li>" for line in notes)
        bullets = f'<ul style="list-style:none;padding:0">{items}</ul>'
        return html_block(f"<b>{self.headline}</b>{bullets}")
