"""Lazy evaluation: only the ancestors of what is asked for, and only those not yet computed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from armviz.core.boundary import Input
from armviz.core.cache import CACHE, Cell, once_each, require_room, room_for
from armviz.core.declarations import per_axis_problem
from armviz.core.dtypes import Array
from armviz.core.encoding import decode
from armviz.core.errors import BlockedError, DataError, NotFoundError, UsageError
from armviz.core.inference import infer
from armviz.core.layer import Values
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import Shape, compatible, format_shape, is_known
from armviz.core.site import Fact, Site
from armviz.core.tensor import Tensor, frozen
from armviz.core.text import suggestion
from armviz.core.workload import Workload, encoding_read, run_workload

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many layers are done, and of how many, before each one. It may raise to stop the run."""
Results: TypeAlias = dict[str, tuple[Array, ...]]

_NBYTES = attrgetter("nbytes")


class Run:
    """The values of a graph as it stood when the run began. Each is computed when first read."""

    def __init__(
        self,
        network: Network,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        progress: Progress | None = None,
        improvise: bool = False,
    ) -> None:
        """With `improvise`, an input that has no data gets a sample instead of raising."""
        self.network = _with_inputs(network, inputs) if inputs else network.clone()
        self._progress, self._improvise = progress, improvise

    def __getitem__(self, key: str | Handle) -> Array:
        """The stored values of a handle, or of a layer's first output."""
        handle = self.handle(key)
        return self._evaluate([handle.layer])[handle.layer][handle.index]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str | Handle) and getattr(key, "layer", key) in self.network

    def __iter__(self) -> Iterator[str]:
        """The layers' names, producers first."""
        return (node.name for node in self.network)

    def tensor(self, key: str | Handle) -> Tensor:
        array = self[key]
        return Tensor(self.network.info(self.handle(key)).with_shape(array.shape), array)

    def real(self, key: str | Handle) -> Array:
        """The real values that the stored ones stand for."""
        info, stored = self.tensor(key)
        return decode(stored, info)

    @property
    def outputs(self) -> Mapping[str, Array]:
        return _Outputs(self)

    def compute(self, names: Iterable[str]) -> None:
        """Compute these layers in one pass, ahead of reading them."""
        self._evaluate([self.network[name].name for name in names])

    def pending(self, names: Iterable[str]) -> list[str]:
        """The layers that reading these would have to compute, in order."""
        return [step.name for step in self._plan(names)[1]]

    def handle(self, key: str | Handle) -> Handle:
        """The tensor that a name or a handle stands for, if the graph has it."""
        if not isinstance(key, str | Handle):
            raise UsageError(f"A run is indexed by a layer's name or a handle, not by {key!r}.")
        handle = Handle(key) if isinstance(key, str) else key
        if not 0 <= handle.index < len(self.network.site(handle.layer).facts):
            raise NotFoundError(f"{handle.layer} has no output {handle.index}.")
        return handle

    def settled_site(self, name: str) -> Site:
        """A layer's site with every size known. Values are computed only if they decide one."""
        site = self.network.site(name)
        _check_unblocked(site, name)
        operands = [*site.inputs, *site.feeds.values()]
        waits = site.provisional and not all(x.is_data for x in operands)
        if not waits and all(is_known(x.fact.info.shape) for x in operands):
            return site
        return _with_data(site, {x.slot: self[x.source] for x in operands if x.source})

    def __repr__(self) -> str:
        return f"<Run with outputs {list(self.network.outputs)}>"

    def _plan(self, targets: Iterable[str]) -> tuple[Results, list["_Step"], list[str]]:
        """The cached values to start from, the steps in order, and a name for each use of one."""
        cached: Results = {}
        missing: dict[str, _Step] = {}
        cells, sites = self.network.cells, self.network.sites
        uses = list(targets)
        for name in uses:  # The list grows as the walk goes on.
            if name in missing:
                continue
            cell = cells.get(name)
            values = cell.values if cell and (self._improvise or not cell.improvised) else None
            if values is not None:
                cached[name] = values
            elif name not in cached:
                missing[name] = step = _step_of(sites.get(name) or self.network.site(name))
                uses += step.producers
        return cached, [missing[name] for name in self.network.in_order(missing)], uses

    def _evaluate(self, targets: list[str]) -> Results:
        results, steps, uses = self._plan(targets)
        sites, progress, uses_left = self.network.sites, self._progress, dict(Counter(uses))
        for step in steps:
            if step.room > CACHE.budget:
                _check_runnable(sites[step.name], targets[0])
        for done, step in enumerate(steps):
            if progress:
                progress(done, len(steps))
            results[step.name] = self._compute(sites[step.name], step, results)
            for name in step.producers:  # Let go early, or eviction could free nothing.
                uses_left[name] -= 1
                if not uses_left[name]:
                    del results[name]
        return results

    def _compute(self, site: Site, step: "_Step", results: Results) -> tuple[Array, ...]:
        node, cells = site.node, self.network.cells
        inputs: list[Any] = []
        as_inferred, constant, improvised = not site.provisional, not step.is_input, False
        for source, shape in step.operands:
            inputs.append(array := results[source.layer][source.index] if source else None)
            if array is not None and array.shape != shape:
                as_inferred = False
        for name in step.producers:
            constant &= cells[name].is_constant
            improvised |= cells[name].improvised
        if self._improvise and isinstance(node.layer, Input) and not node.layer.has_data(node.data):
            improvised = True
            sampled = replace(node, layer=node.layer.improvised())
            values = run_workload(infer(sampled, {}, site.options), {})
        elif not as_inferred:
            stored = {slot: results[h.layer][h.index] for slot, h in node.inputs.items() if h}
            values = _run_with_data(site, stored)
        else:
            decoded = self._decode_weights(step, inputs) if step.decodes else ()
            values = step.workload.run(site, inputs, decoded)
        cell = cells.get(node.name) or cells.setdefault(node.name, Cell(constant))
        cell.values, cell.improvised = values, improvised
        if node.data is None or values[0] is not node.data.array:
            CACHE.charge(cell, sum(map(_NBYTES, values)))
        return values

    def _decode_weights(self, step: "_Step", inputs: list[Any]) -> list[int]:
        """Put in the real values of constants, which are decoded only once. Gives the positions."""
        positions = []
        for position, name in step.decodes:
            if (cell := self.network.cells[name]).is_constant:
                if (real := cell.decoded) is None:
                    convert = step.workload.conversions[position]
                    cell.decoded = real = frozen(convert(inputs[position]))
                    CACHE.charge(cell, real.nbytes)
                inputs[position] = real
                positions.append(position)
        return positions


class _Step:
    """What every run needs to know of one site."""

    __slots__ = ("decodes", "is_input", "name", "operands", "producers", "room", "workload")

    def __init__(self, site: Site) -> None:
        node = site.node
        self.name, self.is_input = node.name, isinstance(node.layer, Input)
        self.producers = [source.layer for source in node.sources()]
        self.operands = [
            (x.source, x.fact.info.shape) if x else (None, None) for x in site.operands.values()
        ]
        self.room = max((room_for(*each) for each in _allocations(site)), default=0.0)
        """The bytes of the largest output; infinite if a fault blocks the layer."""
        if site.errors:
            self.room = math.inf
            return
        self.workload = Workload(site)
        operands = list(site.operands.values())
        self.decodes = [
            (position, x.source.layer)
            for position in (self.workload.conversions if site.layer.values is Values.REAL else ())
            if (x := operands[position]) and x.source and not x.source.index
            if encoding_read(site, x) is x.fact.info
        ]
        """The inputs whose real values, if they are constant, every reader can share."""


_step_of = once_each(_Step)


class _Outputs(Mapping[str, Array]):
    """A run's outputs by name. Lazy, so that a fault before one does not hide the others."""

    def __init__(self, run: Run) -> None:
        self._run, self._handles = run, run.network.outputs

    def __getitem__(self, name: str) -> Array:
        if name not in self._handles:
            hint = suggestion(str(name), self._handles)
            raise NotFoundError(f"The graph has no output {name!r}. {hint}")
        return self._run[self._handles[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._handles

    def __iter__(self) -> Iterator[str]:
        return iter(self._handles)

    def __len__(self) -> int:
        return len(self._handles)

    def __repr__(self) -> str:
        info = self._run.network.info
        return "{" + ", ".join(f"{k!r}: <{info(h)}>" for k, h in self._handles.items()) + "}"


def _cell(network: Network, name: str) -> Cell:
    if (cell := network.cells.get(name)) is not None:
        return cell
    node = network[name]
    sources = (network.cells.get(source.layer) for source in node.sources())
    constant = not isinstance(node.layer, Input) and all(c and c.is_constant for c in sources)
    return network.cells.setdefault(name, Cell(constant))


def _with_inputs(network: Network, inputs: Mapping[str, ArrayLike]) -> Network:
    if len(network.cells) < len(network):
        for node in network:  # With cells in place, runs share all that no input reaches.
            _cell(network, node.name)
    fed = network.clone()
    for name, data in inputs.items():
        layer = network[name].layer if name in network else None
        if not isinstance(layer, Input):
            hint = suggestion(str(name), (n.name for n in network if isinstance(n.layer, Input)))
            raise NotFoundError(f"The graph has no input {name!r}. {hint}")
        try:
            tensor = Tensor.of(data, layer.info)
            node = replace(network[name], layer=layer.fed_with(tensor.array.shape), data=tensor)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        fed.update(node)
    return fed.clone()


def _check_unblocked(site: Site, target: str) -> None:
    if site.diagnostics and (errors := site.errors):
        raise BlockedError(f"{target} has no value because of this fault: {errors[0].message}")


def _check_runnable(site: Site, target: str) -> None:
    _check_unblocked(site, target)
    for shape, itemsize in _allocations(site):
        require_room(shape, itemsize, site.node.name)


def _allocations(site: Site) -> list[tuple[Shape, int]]:
    """The shape and item size of each output, as computed. A Constant allocates nothing."""
    infos = site.outputs if site.inputs or not site.operands else []
    return [(info.shape, max(info.dtype.numpy.itemsize, 4)) for info in infos]


def _with_data(site: Site, stored: Mapping[str, Array]) -> Site:
    """Run the rules again now that sizes and fed fields are known."""
    node = site.node
    if node.claim is not None:  # What a file says of a size that data decides is only a hint.
        declared = tuple(info and info.with_shape(None) for info in node.declared)
        node = replace(node, declared=declared, claim=None)
    given = {
        o.slot: Fact(o.fact.info.with_shape(stored[o.slot].shape), value=stored[o.slot])
        for o in (*site.inputs, *site.feeds.values())
    }
    site = infer(node, given, site.options, fold=False)
    _check_runnable(site, node.name)
    return site


def _run_with_data(site: Site, stored: Mapping[str, Array]) -> tuple[Array, ...]:
    site = _with_data(site, stored)
    values = run_workload(site, stored)
    _check_declared(site, values)
    return values


def _check_declared(site: Site, values: tuple[Array, ...]) -> None:
    """Only the workload can check a declared size that the data decides."""
    for info, value in zip(site.outputs, values, strict=True) if site.provisional else ():
        if not compatible(info.shape, value.shape):
            raise DataError(
                f"{site.node.name}: the output is declared {format_shape(info.shape)}, "
                f"but this data gives {format_shape(value.shape)}."
            )
        if problem := per_axis_problem(info.with_shape(value.shape)):
            raise DataError(f"{site.node.name}: {problem.format(output='its data')}.")
