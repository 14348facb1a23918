"""`av.cut`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from armviz.core.collector import collector_paused
from armviz.core.errors import RunError, UsageError
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Input, inputs_of, outputs_or_ends
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.state import NextState, State
from armviz.core.layer.node import Handle, Node
from armviz.core.text import listing
from armviz.rewrites.cutting.naming import places_in, tensors_named
from armviz.rewrites.cutting.parts import input_for, part_of


@collector_paused()
def cut_out(network: Network, inputs: object, outputs: object, run: Run | None = None) -> Network:
    """The layers that compute `outputs` from `inputs`, and from any of the graph's own inputs.

    A new input holds its tensor's values in `run`, or in a run on the inputs' own data, if any.
    """
    first = [] if inputs is None else places_in(inputs, "inputs")
    last = [] if outputs is None else places_in(outputs, "outputs")
    if outputs is not None and not last:
        raise UsageError("A cut needs an output. Leave outputs out to keep the graph's own.")
    scopes = {scope for scope, _ in (*first, *last)}
    if len(scopes) > 1:
        raise UsageError("A cut lies in one graph, but these tensors are in different subgraphs.")
    prefix, run = next(iter(scopes), ()), run or Run(network)
    network = network_in(network, prefix)

    named = [tensors_named(network, name) for _, name in first]
    starts = _by_tensor(named)
    if last:
        ends = {k: x for _, name in last for k, x in tensors_named(network, name).items()}
    else:
        ends = {
            k: x for k, x in outputs_or_ends(network).items() if not _is_new(network, x, starts)
        }
    layers = _layers_between(network, starts, ends.values(), keeps_all_state=not last)
    if not (first or last):
        layers |= inputs_of(network).keys()

    read = {source for name in layers for source in network[name].sources()}
    _check_read(network, named, read, ends)
    own = (name for name in inputs_of(network) if name in layers)
    needed = {x: name for x, name in starts.items() if x in read or _is_input(network, x)}
    needed |= {Handle(name): name for name in own}
    entries = {
        tensor: _entry(network, tensor, name, run, prefix) for tensor, name in needed.items()
    }
    return part_of(network, layers - inputs_of(network).keys(), entries, ends)


def _by_tensor(named: Iterable[Mapping[str, Handle]]) -> dict[Handle, str]:
    starts: dict[Handle, str] = {}
    for name, tensor in (pair for each in named for pair in each.items()):
        if starts.setdefault(tensor, name) != name:
            raise UsageError(f"{starts[tensor]} and {name} are one tensor, so not two inputs.")
    return starts


def _is_input(network: Network, tensor: Handle) -> bool:
    return isinstance(network[tensor.layer].layer, Input)


def _is_new(network: Network, tensor: Handle, starts: Mapping[Handle, str]) -> bool:
    return tensor in starts and not _is_input(network, tensor)


def _layers_between(
    network: Network, starts: Mapping[Handle, str], ends: Iterable[Handle], keeps_all_state: bool
) -> set[str]:
    """With a variable that the part reads comes all that computes its next value."""
    updates = {n.layer.variable: n.name for n in network if isinstance(n.layer, NextState)}

    def variable_at(name: str) -> str:
        return layer.variable if isinstance(layer := network[name].layer, State) else ""

    def needs(name: str) -> list[str]:
        producers = [source.layer for source in network[name].sources() if source not in starts]
        return [*producers, *filter(None, [updates.get(variable_at(name))])]

    last = [end.layer for end in ends if end not in starts]
    if keeps_all_state:
        fed = {variable_at(start.layer) for start in starts}
        last += [name for variable, name in updates.items() if variable not in fed]
    return reachable(last, needs)


def _check_read(
    network: Network,
    named: Iterable[Mapping[str, Handle]],
    read: set[Handle],
    ends: Mapping[str, Handle],
) -> None:
    for tensors in named:
        name, tensor = next(iter(tensors.items()))
        if not read.isdisjoint(tensors.values()) or _is_input(network, tensor):
            continue
        goals = listing(ends, "or", most=4)
        if not ends or tensor in ends.values():
            raise UsageError(f"The cut would start and end at {name}, with no layer between.")
        if any(end.layer in network.descendants(tensor.layer) for end in ends.values()):
            raise UsageError(f"No way from {name} to {goals} is left by the other inputs.")
        raise UsageError(
            f"{name} cannot be an input of the cut, since it does not lead to {goals}."
        )


def _entry(network: Network, tensor: Handle, name: str, run: Run, prefix: LayerPath) -> Node:
    node = input_for(network, tensor, name)
    if len(prefix) > 1 or not _is_input(network, tensor):
        with suppress(RunError):
            return replace(node, data=run.tensor((*prefix, tensor)))
    return node
