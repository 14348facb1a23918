"""A layer's inputs and outputs, and which of them to show when there is no room for all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle

_MOST_A_SIDE = 6
_TEACHING_SIZE = 1024


@dataclass(frozen=True)
class Subject:
    """A tensor to show, and what it is to the layer."""

    caption: str
    handle: Handle
    slot: str | None = None
    """None for an output."""
    is_data: bool = True
    name: str = ""
    """An input's producer, or what one of several outputs holds."""


def subjects_of(network: Network, name: str) -> list[Subject]:
    """Every input, then every output."""
    site, subjects = network.site(name), []
    for x in site.inputs_and_feeds:
        if x.source:
            says_nothing = str(x.source) in (x.slot, f"{name}_{x.slot}")
            producer = "" if says_nothing else short_name(network, x.source, 31)
            caption = "input output" if x.slot == "output" else x.slot  # Captions are keys.
            is_data = x.is_data and x.slot not in site.feeds
            subjects.append(Subject(caption, x.source, x.slot, is_data, producer))
    if len(site.facts) == 1:
        return [*subjects, Subject("output", Handle(name))]
    names = dict(enumerate(site.layer.output_names()))
    return subjects + [
        Subject(f"output {n}", Handle(name, n), name=names.get(n, ""))
        for n in range(len(site.facts))
    ]


def subjects_between(
    network: Network, inputs: Sequence[Handle], outputs: Sequence[Handle]
) -> list[Subject]:
    """What enters and what leaves a group."""
    subjects = []
    for side, tensors in (("input", inputs), ("output", outputs)):
        for n, tensor in enumerate(tensors):
            caption = f"{side} {n}" if tensors[1:] else side
            slot = caption if side == "input" else None
            subjects.append(Subject(caption, tensor, slot, name=short_name(network, tensor, 31)))
    return subjects


def shown_at_first(
    network: Network, name: str | None, subjects: Sequence[Subject]
) -> list[Subject]:
    """The data inputs and the outputs, up to a few. A small layer also shows its weights."""
    inputs = [s for s in subjects if s.slot and s.is_data][:_MOST_A_SIDE]
    site = None if name is None else network.site(name)
    is_small = site and site.facts and (site.output.size or math.inf) <= _TEACHING_SIZE
    if site and (not inputs or (len(inputs) == 1 and is_small)):
        inputs += [s for s in subjects if not s.is_data and s.slot not in site.feeds][:1]
    return inputs + [s for s in subjects if not s.slot][:_MOST_A_SIDE]


def result_among(network: Network, outputs: Sequence[Subject]) -> Subject:
    """A layer's main output: first one that is used, then the one named "output"."""
    readers = network.consumers(outputs[0].handle.layer)
    used = {*network.outputs.values(), *(x for name in readers for x in network[name].sources())}
    return min(outputs, key=lambda output: (output.handle not in used, output.name != "output"))
