"""A layer or a problem in words, as the explorer and the page to share both show it."""

from typing import Any

from armviz.analysis.causes.cause import Cause
from armviz.analysis.conditions.evaluating import outputs_with_formulas
from armviz.analysis.explain.size_formulas import formulas
from armviz.core.execution.paths import LayerPath, is_argument, network_at, network_in, place_name
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_network
from armviz.core.tensors.shapes import Dims, format_shape
from armviz.core.text import printable
from armviz.view.colours import FAMILY_COLOURS

MOST_PROBLEMS = 200
_MOST_SHAPES, _MOST_ROOTS = 4, 2


def layer_details(model: Network, path: LayerPath) -> dict[str, Any]:
    """Its type, and the arithmetic of its shapes."""
    network, name = network_at(model, path), path[-1]
    site = network.site(name)
    layer, facts = site.layer, []
    if layer.is_state:
        facts.append("Lasts between calls; shown here for the first call")
    if is_argument(model, path):
        facts.append(f"An argument of {place_name(model, path[:-1])}")
    if not layer.in_armnn:
        facts.append("Arm NN has no such layer")
    inputs = site.data_inputs or site.inputs
    return {
        "title": printable(layer.title),
        "colour": FAMILY_COLOURS[layer.family],
        "explanation": layer.explanation(),
        "facts": facts,
        "inputs": [
            {"slot": x.slot, "sizes": _sizes(x.fact.info.sizes)} for x in inputs[:_MOST_SHAPES]
        ],
        "outputs": [format_shape(info.sizes) for info in site.outputs[:_MOST_SHAPES]],
        "general": _general_shapes(network, name),
        "more": [_more(len(each)) for each in (inputs, site.outputs)],
        "formulas": [
            vars(f) | {"parts": [vars(part) for part in f.parts]}
            for f in formulas(network, name)
            if site.inputs and not f.is_copy and f.words != "?"
        ],
    }


def _more(count: int) -> str:
    return f" and {count - _MOST_SHAPES:,} more" if count > _MOST_SHAPES else ""


def _sizes(shape: Dims) -> list[str]:
    return [format_shape([size]) for size in shape or ()] or [format_shape(shape)]


def _general_shapes(network: Network, name: str) -> str:
    """The outputs' formulas, if named sizes that are set have made numbers of them."""
    outputs = outputs_with_formulas(network, name)[:_MOST_SHAPES]
    is_set = any(info.dims != info.sizes for info in outputs)
    return ", ".join(format_shape(info.dims) for info in outputs) if is_set else ""


def verdict(report: Report) -> dict[str, str]:
    if report.diagnostics:
        return {"headline": report.headline, "state": "error" if report.errors else "warning"}
    return {"headline": report.headline, "state": "unchecked" if report.unchecked else "ok"}


def problem_item(model: Network, found: Diagnostic, position: int) -> dict[str, Any]:
    """The layer's name is shortened: those in files run to hundreds of characters."""
    name = short_name(signature_network(model, found.signature), found.layer, 60)
    return {
        "position": position,
        "error": found.is_error,
        "code": found.code.value,
        "message": name + found.message.removeprefix(printable(found.layer)),
    }


def cause_details(model: Network, cause: Cause | None) -> dict[str, Any]:
    operands = [
        {
            "name": x.name,
            "within": x.prefix,
            "text": short_name(network_in(model, x.prefix), x.name, 31),
            "sizes": None if x.sizes is None else [str("?" if n is None else n) for n in x.sizes],
            "labels": list(x.labels),
            "clashing": list(x.clashing),
        }
        for x in (cause.operands if cause else ())
    ]
    return {
        "sentences": list(cause.sentences) if cause else [],
        "operands": operands,
        "roots": _roots(model, cause) if cause else [],
    }


def _roots(model: Network, cause: Cause) -> list[tuple[str, str, LayerPath]]:
    """Links to the layers where the cause starts, which may be far off or in a closed group."""
    starts = [path for path, _ in cause.fields] or cause.paths[-1:]
    others = [path for path in dict.fromkeys(starts) if path != cause.paths[0]][-_MOST_ROOTS:]
    return [(p[-1], short_name(network_at(model, p), p[-1], 31), p[:-1]) for p in others]
