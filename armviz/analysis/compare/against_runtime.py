"""Comparing a graph, layer by layer, with its format's own runtime."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from armviz.analysis.compare.feeding import Inputs, fed_alike, scope_of
from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring import noise
from armviz.analysis.compare.measuring.differences import deviation, measure
from armviz.analysis.compare.measuring.encodings import has_few_bits, step_of
from armviz.analysis.compare.measuring.noise import Results
from armviz.analysis.compare.measuring.sides import Pace, Side, Stored
from armviz.analysis.compare.measuring.trials import Trial
from armviz.analysis.compare.results import Comparison, Deviation, Row
from armviz.analysis.compare.runtimes import open_subgraph, runtime_tensors
from armviz.core.errors import RunError
from armviz.core.execution.run import Progress
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import frozen


def compare_with_runtime(
    network: Network, source: bytes, inputs: Inputs = None, progress: Progress | None = None
) -> Comparison:
    """Compare with LiteRT or ONNX Runtime running `source`, the graph as a file.

    For its own error, each layer is fed the runtime's values.
    """
    fed = fed_alike(network, network, inputs)[0]
    side, scope = Side(fed, fed, Pace(progress)), scope_of(network, network, fed, inputs)
    network = side.network
    arrays = runtime_tensors(network, source, [side.run[name] for name in inputs_of(network)])
    wanted = network.descendants(*inputs_of(network)) | output_layers(network)
    units = [unit for unit in side.units if unit.result in wanted and _computes(side, unit)]
    theirs, rows = _by_handle(network, units, arrays), []
    for unit in side.pace.through(units):
        exits = [each for forms in unit.exits.values() for each in forms if each in theirs]
        if exits:
            row = Row(unit.name, _tensor_name(network, exits[0]), includes=tuple(unit.members))
            rows.append(_filled(row, side, unit, {each: theirs[each] for each in exits}, theirs))
    rows += _moved_outputs(side, theirs, arrays)
    covered = network.ancestors(*(row.layer for row in rows))
    for unit in units:
        # An operator that only stores a variable gives no tensor, so there is none to miss.
        origin = network[unit.name].origin
        if unit.name not in covered and (origin is None or origin.tensors):
            reason = "The runtime has no tensor to compare with."
            rows.append(Row(unit.name, "", note="not in the runtime", obstacle=reason))
    outputs = {
        name: found
        for name, handle in network.outputs.items()
        if (expected := arrays.get(name, theirs.get(handle))) is not None
        and (found := _accumulated(side, {handle: expected}))
    }
    return Comparison([], [], [], rows, outputs=outputs, **scope)


def _computes(side: Side, unit: Unit) -> bool:
    """Not a variable: the runtime's tensor for that holds its value after the call."""
    return not unit.core.layer.is_state and any(side.network[name].inputs for name in unit.members)


def _tensor_name(network: Network, handle: Handle) -> str:
    """The file's name for a tensor. Empty if it has none."""
    origin = network[handle.layer].origin
    names = origin.tensors if origin and origin.subgraph == open_subgraph(network) else ()
    return names[handle.index] if handle.index < len(names) else ""


def _by_handle(network: Network, units: Sequence[Unit], arrays: Mapping[str, Array]) -> Stored:
    exits = (each for unit in units for forms in unit.exits.values() for each in forms)
    names = {handle: _tensor_name(network, handle) for handle in exits}
    return {handle: frozen(arrays[name]) for handle, name in names.items() if name in arrays}


def _filled(row: Row, side: Side, unit: Unit, expected: Stored, theirs: Stored) -> Row:
    region = side.region((handle.layer for handle in expected), theirs)
    trial = Trial(side, unit, region, {handle: theirs[handle] for handle in region.inputs})
    try:
        values = [(side.real(each, expected), trial.real(each)) for each in expected]
    except RunError as error:
        return replace(row, note=f"no value: {error}", obstacle=str(error))
    for wanted, ours in values:
        if wanted.shape != ours.shape:
            note = f"{format_shape(ours.shape)} against {format_shape(wanted.shape)}"
            return replace(row, note=note, diverges=True)
    encodings = [side.encoding(handle) for handle in expected]
    results = [
        Results(*pair, (each, each), measure(*pair))
        for pair, each in zip(values, encodings, strict=True)
    ]
    around = (side.encoding(handle) for handle in (*expected, *region.inputs))
    is_coarse = bool(trial.narrow) or any(
        each.is_quantized or has_few_bits(each) for each in around
    )
    own = deviation([each.error for each in results], max(map(step_of, encodings)))
    return replace(
        row.with_errors(own, own),
        accumulated=_accumulated(side, expected),
        diverges=any(noise.differ_from_runtime(each, is_coarse) for each in results),
    )


def _accumulated(side: Side, expected: Stored) -> Deviation | None:
    if side.lack_of_values(handle.layer for handle in expected):
        return None
    if any(side.run[handle].shape != array.shape for handle, array in expected.items()):
        return None
    errors = [measure(side.real(each, expected), side.real(each)) for each in expected]
    return deviation(errors, max(step_of(side.encoding(each)) for each in expected))


def _moved_outputs(side: Side, theirs: Stored, arrays: Mapping[str, Array]) -> Iterator[Row]:
    """A row for each output that has the name of another of the file's tensors than its own."""
    for name, handle in side.network.outputs.items():
        if name in arrays and _tensor_name(side.network, handle) != name:
            unit = side.units.owners[handle.layer]
            row = Row(unit.name, name, note=f"as the output {name}")
            yield _filled(row, side, unit, {handle: arrays[name]}, theirs)
