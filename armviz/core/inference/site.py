"""What a layer's rules and workload see: its inputs, and a place to report faults."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from armviz.core.cache import cached_on_site
from armviz.core.dims.dim import Whole
from armviz.core.dims.domain import Domain
from armviz.core.dims.relations import Clause
from armviz.core.inference.diagnostics import Clash, Code, Diagnostic, Fault, Severity
from armviz.core.inference.operand import Fact, NotKnown, Operand, known_dims
from armviz.core.layer.dialect import Dialect, Options
from armviz.core.layer.node import Node
from armviz.core.tensors.dtypes import ANY, DataType, describe_types
from armviz.core.tensors.shapes import Dims, Shape, is_known, numbers_of
from armviz.core.tensors.sizes import Size, SizeLike
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted, listing, printable

if TYPE_CHECKING:
    from armviz.core.ir.network import Network


class Site:
    """One layer with its inputs. Inference fills in the rest, and keeps it for the workload."""

    __slots__ = (
        *("claim_holds", "conditions", "diagnostics", "domain", "facts", "feeds", "layer", "memo"),
        *("node", "operands", "options", "provisional", "sizes", "skips_checks", "subgraphs"),
        "__weakref__",
    )

    def __init__(self, node: Node, options: Options) -> None:
        self.node = node
        self.options = options
        self.layer = node.layer
        """The descriptor, with the fields that tensors feed filled in."""
        self.operands: dict[str, Operand | None] = {}
        """In slot order. None stands for an optional slot that is not connected."""
        self.feeds: dict[str, Operand] = {}
        self.diagnostics: list[Diagnostic] = []
        self.sizes: list[list[Size] | None] = []
        """Each output's sizes as the rule gave them, with their arithmetic."""
        self.facts: tuple[Fact, ...] = ()
        self.claim_holds = True
        """False once edits have outdated the shapes that the file declares."""
        self.provisional = False
        """Whether something that the rules read waits for the run. A rule may set it."""
        self.skips_checks = False
        """Whether some check needs numbers where there are only formulas. A rule may set it."""
        self.domain: Domain | None = None
        """What the layers up to this one need of the named sizes. None if it meets no formula."""
        self.conditions: tuple[Clause, ...] = ()
        """What this layer needs of them besides."""
        self.subgraphs: dict[str, Network] = {}
        """By field, each subgraph's network as inferred for what this layer gives it."""
        self.memo: dict[object, Any] = {}
        """Where `cached_on_site` keeps its results."""

    def around(self, node: Node) -> "Site":
        """The same findings, for a node that differs in nothing that the rules read."""
        twin = object.__new__(Site)
        twin.take_findings(self)
        twin.node, twin.memo = node, {}
        return twin

    def take_findings(self, other: "Site") -> None:
        self.options, self.layer = other.options, other.layer
        self.operands, self.feeds, self.subgraphs = other.operands, other.feeds, other.subgraphs
        self.diagnostics, self.sizes, self.facts = other.diagnostics, other.sizes, other.facts
        self.claim_holds, self.provisional = other.claim_holds, other.provisional
        self.skips_checks, self.domain = other.skips_checks, other.domain
        self.conditions = other.conditions

    @property
    def dialect(self) -> Dialect:
        return self.options.dialect

    # Inputs

    def input(self, slot: str | None = None) -> Operand:
        """The input in a required slot; by default, the first."""
        operand = next(iter(self.operands.values())) if slot is None else self.operands[slot]
        if operand is None:
            raise NotKnown
        return operand

    def optional(self, slot: str) -> Operand | None:
        return self.operands[slot]

    @property
    def inputs(self) -> list[Operand]:
        return [*filter(None, self.operands.values())]

    @property
    def data_inputs(self) -> list[Operand]:
        return [operand for operand in self.operands.values() if operand and operand.is_data]

    @property
    def inputs_and_feeds(self) -> list[Operand]:
        """The inputs, and then the tensors that feed fields."""
        return [*filter(None, self.operands.values()), *self.feeds.values()]

    # Outputs, once inferred

    @property
    def outputs(self) -> list[TensorInfo]:
        return [fact.info for fact in self.facts]

    @property
    def output(self) -> TensorInfo:
        return self.facts[0].info

    def inferred_shape(self, index: int = 0) -> Shape:
        """What the rule gave, whatever is declared."""
        return numbers_of(self.inferred_dims(index))

    def inferred_dims(self, index: int = 0) -> Dims:
        sizes = self.sizes[index]
        return None if sizes is None else tuple([size.dim for size in sizes])

    def known_output_shape(self, index: int = 0) -> tuple[int, ...]:
        """The shape that a workload must give."""
        shape = _inferred_shapes(self)[index]
        if not is_known(shape):
            raise NotKnown
        return shape

    def known_output_dims(self, index: int = 0) -> tuple[Whole, ...]:
        return known_dims(self.facts[index].info.sizes)

    # Faults

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.is_error] if self.diagnostics else []

    def report(
        self,
        code: Code,
        text: str,
        *,
        field: str | None = None,
        slot: str | None = None,
        clashes: Sequence[Clash] = (),
        suggest: Sequence[Mapping[str, Any]] = (),
        severity: Severity = Severity.Error,
        nested: Diagnostic | None = None,
    ) -> None:
        """State a fault and go on. The arguments are those of `Fault`, and `Diagnostic.nested`."""
        slot = slot or (clashes[0].slot if clashes else None)
        name = self.node.name
        message = printable(f"{name}: {text}.")
        found = Diagnostic(code, severity, name, message, field, slot, (*clashes,), (*suggest,))
        if nested and field:
            found = replace(found, inner=(field, *nested.path), nested=nested)
        if found not in self.diagnostics:
            self.diagnostics.append(found)

    def record(self, fault: Fault) -> None:
        self.report(**vars(fault))

    # Checks that many rules share

    def common_type(self, operands: Sequence[Operand], among: frozenset[DataType]) -> TensorInfo:
        """The first operand's type and scale, if all have one type and it is among these."""
        typed = [operand for operand in operands if operand.fact.typed]
        if not typed:
            raise NotKnown
        first = typed[0]
        for other in typed[1:]:
            if other.dtype is not first.dtype:
                raise Fault(
                    Code.INPUT_TYPE,
                    f"{first.slot} and {other.slot} must have one data type, but {first.name} is "
                    f"{first.dtype} and {other.name} is {other.dtype}",
                    clashes=[other.at(), first.at()],
                )
        first.require_type(among)
        return first.fact.info

    def declared_type(self, default: DataType, among: frozenset[DataType] = ANY) -> DataType:
        """For a layer whose output slot chooses the type: that type, or else the default."""
        declared = self.node.declaration(0)
        dtype = default if declared is None else declared.dtype
        if dtype not in among:
            state = "it is not declared" if declared is None else f"it is declared {dtype}"
            raise Fault(
                Code.OUTPUT_TYPE, f"the output must be {describe_types(among)}, but {state}"
            )
        return dtype

    def axis(self, field: str, operand: Operand, *, added: int = 0, signed: bool = True) -> int:
        """The axis that a field names, counted from 0.

        `added` axes are about to be inserted. `signed` says whether this field may be negative
        even in a dialect without `negative_indices`.
        """
        return self._axis(field, getattr(self.layer, field), operand, added, signed)

    def axes(
        self, field: str, operand: Operand, *, added: int = 0, signed: bool = True
    ) -> list[int]:
        """The distinct axes that a list field names, counted from 0."""
        given = getattr(self.layer, field)
        axes = [self._axis(field, axis, operand, added, signed) for axis in given]
        if len(set(axes)) < len(axes):
            text = f"{field} must name each axis once, but is {list(given)} and {operand}"
            raise Fault(Code.AXIS, text, field=field, suggest=[{field: [*dict.fromkeys(axes)]}])
        return axes

    def _axis(self, field: str, axis: int, operand: Operand, added: int, signed: bool) -> int:
        count = operand.rank + added
        low = -count if signed or self.dialect.negative_indices else 0
        if low <= axis < count:
            return axis % count
        allowed = f"must be from {low} to {count - 1}" if count else "has no axis to name"
        nearest = axis + count if -count <= axis < 0 else min(max(axis, low), count - 1)
        given = getattr(self.layer, field)
        if isinstance(given, tuple):
            kept = [each for each in given if each != axis]
            repairs: list[Any] = [[nearest if each == axis else each for each in given], kept]
        else:
            repairs = [nearest]
        raise Fault(
            Code.AXIS,
            f"{field} {allowed}, since {operand}, but is {axis}",
            field=field,
            suggest=[{field: repair} for repair in repairs],
        )

    def one_per_axis(self, fields: str | Sequence[str], operand: Operand, neutral: Any) -> None:
        """Check that list fields are as long as the rank. A repair fills with `neutral`."""
        for field in [fields] if isinstance(fields, str) else fields:
            given, rank = getattr(self.layer, field), operand.rank
            if len(given) != rank:
                fill = (neutral,) * max(rank - len(given), 0)
                repairs = ((*given, *fill)[:rank], (*fill, *given)[max(len(given) - rank, 0) :])
                raise Fault(
                    Code.FIELD_LENGTH,
                    f"{field} needs one entry for each axis, but has {len(given)} and {operand}, "
                    f"which has {counted(rank, 'axis', 'axes')}",
                    field=field,
                    suggest=[{field: repair} for repair in repairs],
                )

    def exclusive(self, *flags: str) -> None:
        """Report it if more than one of these Boolean fields is set."""
        chosen = [flag for flag in flags if getattr(self.layer, flag)]
        if len(chosen) > 1:
            self.report(
                Code.FIELD_CONFLICT,
                f"{listing(chosen)} exclude each other, but are set together",
                field=chosen[-1],
                suggest=[{flag: False} for flag in chosen],
            )

    def repeats(self, field: str, actual: Whole, what: str, code: Code = Code.INPUT_COUNT) -> None:
        """Check a field that may be left out because it only repeats `actual`."""
        given = getattr(self.layer, field)
        if given is not None and Size(actual).differs_from(given):
            text = f"{field} must equal {what}, {actual}, but is {given}"
            repair = actual if isinstance(actual, int) else None
            self.report(code, text, field=field, suggest=[{field: repair}])

    def scalar_if_empty(self, sizes: Sequence[SizeLike]) -> Sequence[SizeLike]:
        """The sizes left after dropping axes. A dialect without scalars keeps one of size 1."""
        return sizes if sizes or self.dialect.scalars else [1]


@cached_on_site
def _inferred_shapes(site: Site) -> list[Shape]:
    return [*map(site.inferred_shape, range(len(site.sizes)))]
