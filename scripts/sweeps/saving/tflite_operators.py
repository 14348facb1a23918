"""One-operator models, written from their layers alone, against their own files in LiteRT.

Each is called twice, so that state shows. Odd rounds keep the source file, and copy the operator.
"""

from dataclasses import dataclass, field, replace

import numpy as np

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.saving.tflite import meets_targets
from scripts.sweeps.tflite.generator import valid_specimen
from scripts.sweeps.tflite.specimen import Specimen
from scripts.sweeps.tflite.sweep import operators
from scripts.sweeps.tflite.values import value_difference
from tests.support.tflite_models import fetched, litert

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]


@dataclass(frozen=True)
class Rewritten(Case):
    specimen: Specimen = field(kw_only=True)


def make_case(rng: np.random.Generator, number: int) -> Rewritten:
    rounds, position = divmod(number, len(operators()))
    specimen = valid_specimen(operators()[position], rng)
    change = "copied" if rounds % 2 else "from its layers"
    described = specimen.operator, change, specimen.to_bytes(), specimen.feeds(), str(specimen)
    return Rewritten(*described, specimen=specimen)


def ask_runtime(case: Rewritten) -> Answer:
    return Answer(outputs=_two_calls(case.model, case.feeds))


def ask_armviz(case: Rewritten, runtime: Answer) -> Answer:
    """What only a file can hold is copied in any case."""
    graph, feeds = av.load(case.model), case.feeds
    network, specimen = graph.snapshot(), case.specimen
    is_stand_in = any(layer.descriptor.kind == "StandIn" for layer in graph)
    is_complex = any(x.dtype.kind == "c" for x in feeds.values())
    if case.change != "copied" and not (is_stand_in or is_complex or specimen.intermediates):
        network.options = replace(network.options, header=b"")
    try:
        return Answer(outputs=_two_calls(to_bytes(network, ".tflite", validate), feeds))
    except (av.SaveError, RuntimeError, ValueError) as error:
        return Answer(str(error))


def _two_calls(model: bytes, feeds: Arrays) -> Arrays:
    interpreter, outputs = litert(model, feeds), {}
    for call in range(2):
        for each in interpreter.get_output_details():
            array = fetched(interpreter, each)
            is_complex = array.dtype.kind == "c"
            pairs = np.stack([array.real, array.imag], -1) if is_complex else array
            outputs[f"{each['name']} {call}"] = pairs
        for each in interpreter.get_input_details():
            interpreter.set_tensor(each["index"], feeds[each["name"]])
        interpreter.invoke()
    return outputs


def difference(case: Rewritten, actual: Arrays, expected: Arrays) -> str | None:
    if case.operator == "DENSIFY":  # LiteRT renames its output.
        actual = dict(zip(expected, actual.values(), strict=True))
    if actual.keys() != expected.keys():
        return f"its outputs are {list(actual)}, not {list(expected)}"
    if case.operator.startswith(("RANDOM", "MULTINOMIAL")):
        return None
    differences = (
        value_difference(case.specimen, name.split()[0], ours, expected[name])
        for name, ours in actual.items()
    )
    return next(filter(None, differences), None)
