"""Lazy evaluation: only the ancestors of what is asked for, and only those not yet computed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

from numpy.typing import ArrayLike

from armviz.core.boundary import Input
from armviz.core.cache import CACHE, Cell, require_room
from armviz.core.dtypes import Array
from armviz.core.encoding import decode
from armviz.core.errors import BlockedError, DataError, NotFoundError, UsageError
from armviz.core.inference import infer
from armviz.core.layer import Values
from armviz.core.network import Network
from armviz.core.node import Handle
from armviz.core.shapes import compatible, format_shape
from armviz.core.site import Fact, Site
from armviz.core.tensor import Tensor, frozen
from armviz.core.text import suggestion
from armviz.core.workload import run_workload

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many layers are done, and of how many, before each one. It may raise to stop the run."""
Results: TypeAlias = dict[str, tuple[Array, ...]]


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
        handle = self._handle(key)
        return self._evaluate([handle.layer])[handle.layer][handle.index]

    def tensor(self, key: str | Handle) -> Tensor:
        array = self[key]
        return Tensor(self.network.info(self._handle(key)).with_shape(array.shape), array)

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
        return self._plan(names)[1]

    def __repr__(self) -> str:
        return f"<Run with outputs {list(self.network.outputs)}>"

    def _handle(self, key: str | Handle) -> Handle:
        if not isinstance(key, str | Handle):
            raise UsageError(f"A run is indexed by a layer's name or a handle, not by {key!r}.")
        handle = Handle(key) if isinstance(key, str) else key
        if not 0 <= handle.index < len(self.network.site(handle.layer).facts):
            raise NotFoundError(f"{handle.layer} has no output {handle.index}.")
        return handle

    def _plan(self, targets: Iterable[str]) -> tuple[Results, list[str]]:
        """The cached values to start from, and the layers to compute."""
        cached: Results = {}
        missing: set[str] = set()
        waiting = list(targets)
        while waiting:
            name = waiting.pop()
            if name in cached or name in missing:
                continue
            cell = self.network.cells.get(name)
            values = cell.values if cell and (self._improvise or not cell.improvised) else None
            if values is None:
                missing.add(name)
                waiting += [source.layer for source in self.network[name].sources()]
            else:
                cached[name] = values
        return cached, self.network.in_order(missing)

    def _evaluate(self, targets: list[str]) -> Results:
        results, plan = self._plan(targets)
        sites = [self.network.sites[name] for name in plan]
        for site in sites:
            _check_runnable(site, targets[0])
        uses = Counter(source.layer for site in sites for source in site.node.sources())
        uses.update(targets)
        for done, site in enumerate(sites):
            if self._progress:
                self._progress(done, len(sites))
            results[site.node.name] = self._compute(site, results)
            for source in site.node.sources():  # Let go early, or eviction could free nothing.
                uses[source.layer] -= 1
                if not uses[source.layer]:
                    del results[source.layer]
        return results

    def _compute(self, site: Site, results: Results) -> tuple[Array, ...]:
        node, cells = site.node, self.network.cells
        sources = {slot: source for slot, source in node.inputs.items() if source}
        stored = {slot: results[source.layer][source.index] for slot, source in sources.items()}
        improvised = any(cells[source.layer].improvised for source in sources.values())
        if isinstance(node.layer, Input) and self._improvise and not node.layer.has_data(node.data):
            improvised = True
            site = infer(replace(node, layer=node.layer.improvised()), {}, site.options)
        elif site.provisional or any(
            o.fact.info.shape != stored[o.slot].shape for o in site.inputs
        ):
            site = _infer_with_data(site, stored)
        values = run_workload(site, stored, self._decoded_weights(site, stored))
        _check_declared(site, values)
        cell = _cell(self.network, node.name)
        cell.values, cell.improvised = values, improvised
        if node.data is None or values[0] is not node.data.array:
            CACHE.charge(cell, sum(value.nbytes for value in values))
        return values

    def _decoded_weights(self, site: Site, stored: Mapping[str, Array]) -> dict[str, Array]:
        decoded = {}
        for operand in site.inputs if site.layer.values is Values.REAL else ():
            source = operand.source
            if (
                source
                and not source.index
                and (cell := self.network.cells[source.layer]).is_constant
            ):
                real = cell.decoded
                if real is None:
                    cell.decoded = real = frozen(decode(stored[operand.slot], operand.fact.info))
                    CACHE.charge(cell, 0 if real is stored[operand.slot] else real.nbytes)
                decoded[operand.slot] = real
        return decoded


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


def _check_runnable(site: Site, target: str) -> None:
    if site.diagnostics and (errors := site.errors):
        raise BlockedError(f"{target} has no value because of this fault: {errors[0].message}")
    for fact in site.facts if site.inputs or not site.operands else ():
        require_room(fact.info.shape, max(fact.info.dtype.numpy.itemsize, 4), site.node.name)


def _infer_with_data(site: Site, stored: Mapping[str, Array]) -> Site:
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


def _check_declared(site: Site, values: tuple[Array, ...]) -> None:
    """Only the workload can check a declared size that the data decides."""
    for info, value in zip(site.outputs, values, strict=True) if site.provisional else ():
        if not compatible(info.shape, value.shape):
            raise DataError(
                f"{site.node.name}: the output is declared {format_shape(info.shape)}, "
                f"but this data gives {format_shape(value.shape)}."
            )
