"""Whether a rewritten model still gives the original's outputs."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

import numpy as np

from armviz.analysis.compare.comparison import compare
from armviz.analysis.compare.feeding import fed_alike
from armviz.analysis.compare.runtimes import installed_runtime, runtime_tensors
from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_networks
from armviz.core.ir.state import state_layers
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import ALL_FLOATS, Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import TensorInfo

Data: TypeAlias = Mapping[str, Array]

_ROUNDING = {64: 1e-4, 32: 1e-4, 16: 1e-2}
"""By a float's bits: how far rounding may move an output, as a share of its largest value."""


@dataclass
class OutputCheck:
    """Outputs by name, with the signature's before it if the model has several."""

    errors: dict[str, float] = field(default_factory=dict)
    """The largest difference of each output that agrees."""
    differing: dict[str, str] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)


def check_outputs(original: Network, new: Network, source: Callable[[], bytes]) -> OutputCheck:
    """On sample data. `source` gives the original's file, for a runtime that is more lenient."""
    check, olds = OutputCheck(), signature_networks(original)
    pairs = {k: (olds[k], each) for k, each in signature_networks(new).items() if k in olds}
    for signature, (old, now) in (pairs if len(pairs) > 1 else {"": (original, new)}).items():
        for name, found in _differences(old, now, source):
            label = f"{signature}/{name}" if signature else name
            if isinstance(found, RunError):
                check.unchecked[label] = str(found)
            elif isinstance(found, str):
                check.differing[label] = found
            else:
                check.errors[label] = found
    return check


def _differences(
    old: Network, new: Network, source: Callable[[], bytes]
) -> Iterator[tuple[str, float | str | RunError]]:
    try:
        data = _sample_data(old, new)
        run, reference = _run(new, data), _reference(old, data, source)
    except RunError as error:
        yield from dict.fromkeys(old.outputs, error).items()
        return

    @cache
    def only_rounds() -> bool:
        """One step of a quantized layer may grow on its way, so each layer is judged alone."""
        with suppress(RunError):
            return compare(_run(old, data).network, run.network).agrees
        return False

    for name in old.outputs:
        if (handle := new.outputs.get(name)) is None:
            yield name, "it is missing"
            continue
        try:
            expected, actual = reference(name), run.real(handle)
            yield name, _difference(expected, actual, new.info(handle), only_rounds)
        except RunError as error:
            yield name, error


def _sample_data(old: Network, new: Network) -> dict[str, Array]:
    """At the original's sizes if the new model takes them, since the original may take no other.

    Where state has become an input, that gets the first value.
    """
    state = {name: Run(old)[name] for name in state_layers(old).keys() & inputs_of(new)}

    def sample(network: Network) -> dict[str, Array]:
        run = SampleRun(fed_alike(network, network)[0])
        return {name: run[name] for name in inputs_of(network)} | state

    with suppress(RunError):
        if not _errors(_run(new, data := sample(old))):
            return data
    return sample(new)


def _run(network: Network, data: Data) -> Run:
    """On the data that it has inputs for. Arm NN has no scalars."""
    ranks = {name: network.info(Handle(name)).rank for name in inputs_of(network) if name in data}
    return Run(network, {k: np.atleast_1d(data[k]) if n else data[k] for k, n in ranks.items()})


def _errors(run: Run) -> list[str]:
    return [found.message for found in run.network.errors()]


def _reference(old: Network, data: Data, source: Callable[[], bytes]) -> Callable[[str], Array]:
    """The original's real values by output: from one run, or from one for each entry of a batch."""
    batch = max((len(array) for array in data.values() if array.ndim), default=1)
    entries = [
        {k: x[n : n + 1] if x.ndim and len(x) == batch else x for k, x in data.items()}
        for n in range(batch)
    ]
    obstacle = "The original does not take inputs of these sizes."
    for feeds in ([data], entries):
        with suppress(RunError):
            runs = [_run(old, each) for each in feeds]
            if not (errors := _errors(runs[0])):
                return lambda name: _joined([run.real(old.outputs[name]) for run in runs])
            obstacle = f"The original does not run: {errors[0]}"
    # ONNX Runtime only warns of some faults. LiteRT may crash on one.
    if old.options.dialect.name == "ONNX" and installed_runtime("ONNX"):
        with suppress(RunError, KeyError):
            tensors = runtime_tensors(old, source(), [data[name] for name in inputs_of(old)])
            return {name: tensors[name] for name in old.outputs}.__getitem__
    raise RunError(obstacle)


def _joined(results: list[Array]) -> Array:
    if len(results) > 1 and any(result.shape[:1] != (1,) for result in results):
        raise RunError("The original takes one entry at a time, and this output has no batch axis.")
    return results[0] if len(results) == 1 else np.concatenate(results)


def _difference(
    expected: Array, actual: Array, info: TensorInfo, only_rounds: Callable[[], bool]
) -> float | str:
    """The largest difference if rounding explains it, and otherwise what is wrong."""
    if expected.size != actual.size:
        return f"it is {format_shape(actual.shape)}, not {format_shape(expected.shape)}"
    a, b = (x.astype(np.float64).ravel() for x in (expected, actual))
    is_finite = np.isfinite(a)
    if not np.array_equal(a[~is_finite], b[~is_finite], equal_nan=True):
        return "its NaNs or infinities are not the same"
    error = float(np.abs(a[is_finite] - b[is_finite]).max(initial=0))
    if info.is_quantized:
        allowed = 1.5 * float(np.max(info.scale))
    elif info.dtype in ALL_FLOATS:
        allowed = _ROUNDING.get(info.dtype.bits, 0) * float(np.abs(a[is_finite]).max(initial=0))
    else:
        allowed = 0
    if error <= allowed or (math.isfinite(error) and only_rounds()):
        return error
    return f"it is up to {error:.3g} from the original's"
