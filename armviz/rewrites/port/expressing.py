"""Expressing one layer: by its value if constants decide that, or else by a rule."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from armviz import layers as L
from armviz.core.budget import require_room
from armviz.core.errors import RunError
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_written, run_workload
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import is_known
from armviz.formats.armnn.lowering.builder import check_feeds
from armviz.formats.exporter.refusals import Inexpressible
from armviz.layers._rules.steps import StepSums
from armviz.rewrites.port.obstacles import check_types
from armviz.rewrites.port.original import Original, Rule, is_encoded
from armviz.rewrites.port.rules import RULES
from armviz.rewrites.port.types import inner_type, unscaled
from armviz.rewrites.port.values import BOOLEAN, Value

_UNPREDICTABLE = (L.Input, L.State, L.RandomNormal, L.StandIn)


def known_results(site: Site, held: Mapping[Handle, Array]) -> Sequence[Array]:
    """The stored values, where sizes and the `held` constants decide them. Otherwise none."""
    if isinstance(site.layer, _UNPREDICTABLE) or not site.layer.is_built_in():
        return ()
    values = [fact.array for fact in site.facts if fact.array is not None]
    if len(values) == len(site.facts) and all(x.dtype != object for x in values):
        return values
    is_fed = any(feed.value is None for feed in site.feeds.values())
    arrays = {x.slot: held[x.source] for x in site.inputs if x.source and x.source in held}
    is_settled = all(is_known(info.shape) for info in site.outputs)
    if is_settled and not is_fed and len(arrays) == len(site.inputs):
        with suppress(RunError):
            return run_workload(site, arrays)
    return ()


def expressed(at: Original) -> tuple[Rule, list[Value]]:
    """Raises `Inexpressible` with the reason of the first rule that tried."""
    site, layer = at.site, at.site.layer
    check_feeds(site)
    check_types(site)
    for info in (*(x.info for x in site.inputs), *site.outputs):  # A rule's table may be as large.
        require_room(info.shape, 4, site.node.name)
    if sums := exact_sums(at):
        at, layer = replace(at, sums=sums), sums.layer
    reasons: dict[Rule, Inexpressible] = {}
    for rule in RULES:
        for attempt in _attempts(at) if isinstance(layer, rule.layers) else ():
            try:
                if (result := rule.apply(attempt, layer)) is None:
                    break
                return rule, _as_outputs(at, [result] if isinstance(result, Value) else result)
            except Inexpressible as why:
                reasons[rule] = why
    raise next(iter(reasons.values()))


def exact_sums(at: Original) -> StepSums | None:
    """Not with a computed bias, whose scale no layer of Arm NN takes off."""
    if not at.bit_exact or (at.has("bias") and at.array("bias") is None):
        return None
    sums = at.site.layer.in_steps(at.site)
    return sums if isinstance(sums, StepSums) else None


def _attempts(at: Original) -> Iterator[Original]:
    """In the layer's own types, and then in Float32, which is what CpuRef computes them in."""
    if not (at.sums and at.sums.divisor.ndim):  # An output has only one scale.
        yield at
    if any(map(is_encoded, (*(x.info for x in at.site.inputs), *at.site.outputs))):
        yield replace(at, in_float32=True)


def _rescaled(at: Original, sums: StepSums, value: Value) -> Value:
    """From sums of steps to the output's own encoding, with the fused activation."""
    output = inner_type(encoding_written(at.site))
    if not value.type.is_quantized:
        value = (value.reshape(at.shape) / sums.divisor).converted(unscaled(output))
    value = value.cast(output)
    return value.clip(*sums.bounds) if sums.bounds else value


def _as_outputs(at: Original, results: Sequence[Value]) -> list[Value]:
    site, outputs = at.site, []
    for index, value in enumerate(results[: len(site.facts)]):
        if at.sums:
            value = _rescaled(at, at.sums, value)
        if not value.type.same_encoding(BOOLEAN):
            if not value.type.is_quantized:
                value = value.converted(inner_type(encoding_written(site, index)))
            value = value.cast(inner_type(site.outputs[index]))
        value = value.reshape(site.known_output_shape(index))
        outputs.append(replace(value, source=value.placed()))
    return outputs
