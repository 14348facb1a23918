"""Checking a layer's types and ranks against its kernel's row."""

from collections.abc import Iterator

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import describe_types
from armviz.core.tensors.shapes import format_shape
from armviz.formats.tflite.litert.kernel import Kernel, Port, Types, count_needed


def check_counts(site: Site, kernel: Kernel) -> None:
    """For a StandIn, whose slots do not say how many tensors it takes."""
    for code, noun, ports, count in (
        (Code.INPUT_COUNT, "input", kernel.inputs, len(site.inputs)),
        (Code.OUTPUT_COUNT, "output", kernel.outputs, len(site.facts)),
    ):
        if needed := count_needed(ports, count, noun):
            raise Fault(code, f"in TFLite, {kernel.operator} needs {needed}, but has {count}")


def check_signature(site: Site, kernel: Kernel) -> None:
    """Raise at the first type or rank that the kernel lacks."""
    operands = [*_operands(site, kernel)]
    operands.sort(key=lambda pair: pair[0].name != "input")  # Its type is the operator's.
    data = [x for port, x in operands if port.types is None and x.fact.typed]
    if data:
        _check_types(site, kernel, operands, data)
    for port, x in operands:
        if port.types is not None:
            _require(kernel, port.name, x, port.types)
        if needed := port.shape_needed(x.fact.info.sizes):
            text = f"in TFLite, the {port.name} of {kernel.operator} must {needed}, but {x}"
            raise Fault(Code.RANK, text, clashes=[x.at()])
    for index, port in enumerate(kernel.outputs[: len(site.facts)]):
        if port.types is not None:
            _require_output(site, kernel, index, port.types)
    if kernel.max_rank is not None:
        _check_rank(site, kernel, kernel.max_rank)


def _operands(site: Site, kernel: Kernel) -> Iterator[tuple[Port, Operand]]:
    """The inputs that tensors give. Constants that became fields were checked as they were read."""
    if type(site.layer) is not kernel.layer:  # A StandIn has them in the file's order.
        for port, x in zip(kernel.inputs, site.inputs, strict=False):
            if not port.is_optional:
                yield port, x
        return
    for port in kernel.inputs:
        if port.is_many:
            yield from ((port, x) for x in site.data_inputs)
        elif operand := site.operands.get(port.name) or site.feeds.get(port.name):
            yield port, operand


def _check_types(
    site: Site, kernel: Kernel, operands: list[tuple[Port, Operand]], data: list[Operand]
) -> None:
    first = data[0]
    if (others := kernel.types.get(first.dtype)) is None:
        text = (
            f"in TFLite, {kernel.operator} takes {describe_types(frozenset(kernel.types))}, "
            f"but {first.name} is {first.dtype}"
        )
        raise Fault(Code.INPUT_TYPE, text, clashes=[first.at()])
    for port, x in operands:
        if port.name in others:
            _require(kernel, port.name, x, others[port.name], first)
        elif x in data and x.dtype is not first.dtype:
            _require(kernel, port.name, x, _stored_alike(kernel, first), first)
    if "output" in others:
        _require_output(site, kernel, 0, others["output"], first)
    elif (
        kernel.outputs and kernel.outputs[0].types is None and site.output.dtype is not first.dtype
    ):
        _require_output(site, kernel, 0, _stored_alike(kernel, first), first)


def _stored_alike(kernel: Kernel, x: Operand) -> Types:
    return frozenset(dtype for dtype in kernel.types if dtype.numpy == x.dtype.numpy)


def _require(
    kernel: Kernel, name: str, x: Operand, among: Types, cause: Operand | None = None
) -> None:
    if x.fact.typed and x.dtype not in among:
        text = f"{_rule(kernel, name, among, cause)}, but {x.name} is {x.dtype}"
        raise Fault(Code.INPUT_TYPE, text, clashes=[each.at() for each in (x, cause) if each])


def _require_output(
    site: Site, kernel: Kernel, index: int, among: Types, cause: Operand | None = None
) -> None:
    if (fact := site.facts[index]).typed and fact.info.dtype not in among:
        rule = _rule(kernel, kernel.outputs[index].name, among, cause)
        raise Fault(Code.OUTPUT_TYPE, f"{rule}, but is {fact.info.dtype}")


def _rule(kernel: Kernel, name: str, among: Types, cause: Operand | None) -> str:
    since = f" since {cause.name} is {cause.dtype}" if cause else ""
    return f"in TFLite, the {name} of {kernel.operator} must be {describe_types(among)}{since}"


def _check_rank(site: Site, kernel: Kernel, most: int) -> None:
    rule = f"in TFLite, {kernel.operator} works on at most {most} axes"
    for x in site.data_inputs:
        if x.has_rank and x.rank > most:
            raise Fault(Code.RANK, f"{rule}, but {x}, which has {x.rank}", clashes=[x.at()])
    if (site.output.rank or 0) > most:
        raise Fault(Code.RANK, f"{rule}, but would give {format_shape(site.output.sizes)}")
