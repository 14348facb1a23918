"""A graph's data, with its inference kept up to date one edit at a time."""

import heapq
import math
import operator
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial, wraps
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from armviz.core.cache import CacheEntry
from armviz.core.errors import NotFoundError, UsageError
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.core.inference.rule_cache import RuleCache
from armviz.core.inference.rules import infer, lost_outputs, report_cycle
from armviz.core.inference.site import Site
from armviz.core.ir.ordering import sort_layers
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import suggestion

if TYPE_CHECKING:
    from armviz.core.ir.signatures import Signature

Key = TypeVar("Key")
Result = TypeVar("Result")

_SHARED_TABLES = ("cached", "_nodes", "_position", "_consumers", "_sites", "_diagnosed", "_stale")


class Network:
    """Nodes in topological order, named outputs, and what inference and runs have found.

    Nodes and sites are immutable, so a clone shares everything until either side is edited.

    An interrupt leaves a network as it was before a method or as it is after. The nodes, outputs
    and options each change in one step, and all other tables can be made again from them.
    """

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.outputs: dict[str, Handle] = {}
        self.signature: Signature | None = None
        self.other_signatures: Mapping[str, Network] = {}
        """The model's other ways in. The table and its networks are replaced, never edited."""
        self.cached: dict[str, CacheEntry] = {}
        """If a layer has a cache entry, so have its ancestors, and none has changed since."""
        self.wiring = object()
        """Replaced whenever layers or connections change, and only then."""
        self.derived: object = None
        """A place for what runs work out from the layers. Any edit empties it."""
        self.memo: dict[object, Any] = {}
        """Where `cached_on_network` keeps its results. Clones share it until one is edited."""
        self._sets_sizes = False
        """False only if no node sets a named size."""
        self._twins: dict[str, Network] = {}
        """By purpose. Clones share the table until they are edited, so any may fill it for all."""
        self._earlier_twins: Mapping[str, Network] = {}
        """Those from before an edit, which the next ones start from."""
        self._nodes: dict[str, Node] = {}
        self._position: dict[str, int] = {}
        self._last_position = -1
        self._consumers: dict[str, list[str]] = {}
        self._own_consumers: set[str] = set()
        """The producers whose lists no clone shares, so that they may grow in place."""
        self._cycles: dict[str, tuple[str, ...]] = {}
        self._sites: dict[str, Site] = {}
        self._rule_cache = RuleCache()
        self._diagnosed: set[str] = set()
        self._stale: set[str] = set()
        self._has_new_claims = False
        """Some node has a `FileClaim` that inference has yet to bind."""
        self._sorted = True
        self._renamed = False
        """The positions then give the order, and `_nodes` does not."""
        self._shared = False
        self._torn = False
        """Set while the tables are being brought into line with changed nodes."""

    # Reading

    def __contains__(self, name: object) -> bool:
        return name in self._nodes

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        self._sort()
        return iter(self._nodes.values())

    def __getitem__(self, name: str) -> Node:
        try:
            return self._nodes[name]
        except KeyError:
            hint = suggestion(str(name), self._nodes)
            raise NotFoundError(f"The graph has no layer {name!r}. {hint}") from None

    def consumers(self, name: str) -> tuple[str, ...]:
        return tuple(self._consumers.get(name, ()))

    def producers(self, name: str) -> list[str]:
        return list(dict.fromkeys(source.layer for source in self[name].sources()))

    def in_order(self, names: Iterable[str]) -> list[str]:
        self._sort()
        return sorted(names, key=self._position.__getitem__)

    def ancestors(self, *names: str) -> set[str]:
        """These layers and all that they depend on."""
        return reachable(names, self.producers)

    def descendants(self, *names: str) -> set[str]:
        """These layers and all that depend on them."""
        return reachable(names, self.consumers)

    def fresh_name(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._nodes:
            number = number + 1 if number < 100 else max(number + 1, len(self._nodes))
            name = f"{stem}_{number}"
        return name

    @property
    def sites(self) -> Mapping[str, Site]:
        """What inference found for each layer."""
        self._infer()
        return self._sites

    def site(self, name: str) -> Site:
        if self._stale or self._torn or not self._sorted:
            self._infer()
        return self._sites.get(name) or self._sites[self[name].name]

    def info(self, handle: Handle) -> TensorInfo:
        facts = self.site(handle.layer).facts
        return (facts[handle.index] if handle.index < len(facts) else NOTHING_KNOWN).info

    def diagnostics(self, layers: Collection[str] | None = None) -> list[Diagnostic]:
        """Of all layers, or of these."""
        sites, diagnosed, outputs = self.sites, self._diagnosed, self.outputs
        if layers is not None:
            diagnosed = diagnosed.intersection(layers)
            outputs = {name: x for name, x in outputs.items() if x.layer in layers}
        own = [found for name in self.in_order(diagnosed) for found in sites[name].diagnostics]
        return own + lost_outputs(outputs, sites)

    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics() if found.is_error]

    def faulty_layers(self) -> set[str]:
        return {found.layer for found in self.errors()}

    def is_clone_of(self, other: "Network") -> bool:
        """Whether the two come from one network, with no edit since."""
        same = self._nodes is other._nodes and self.other_signatures == other.other_signatures
        return same and self.outputs == other.outputs

    def clone(self) -> "Network":
        self._infer()
        self._shared = True
        twin = object.__new__(Network)
        twin.__dict__.update(self.__dict__)
        return twin

    def with_data(self, tensors: Mapping[str, Tensor]) -> "Network":
        """A clone in which uncached Inputs hold this data, which must change no fact."""
        twin = self.clone()
        twin.cached, twin._sites = self.cached.copy(), self._sites.copy()
        twin._nodes, twin.memo = self._nodes.copy(), {}
        twin._retire_twins()
        for name, tensor in tensors.items():
            twin._nodes[name] = node = replace(self._nodes[name], data=tensor)
            twin._sites[name] = self._sites[name].around(node)
        return twin

    def unsized(self) -> "Network":
        """This network with no named size set, to ask about and not to edit."""
        if self._sets_sizes and "unsized" not in self._twins:
            self._sets_sizes = any(map(_sets_sizes, self._nodes.values()))
        return self.twin("unsized", _unsized_layers) if self._sets_sizes else self

    def twin(
        self, purpose: str, descriptors: Callable[["Network"], Mapping[str, Layer]]
    ) -> "Network":
        """This network with other descriptors for some layers, to ask about and not to edit.

        It is kept. After an edit, only what differs from the last one for this purpose is inferred
        again, and only that loses its values.
        """
        known = self._twins.get(purpose)
        if known is not None and known.outputs is self.outputs:
            return known
        if not (layers := descriptors(self)):
            return self
        self._bind_claims()
        self._sort()
        earlier = self._earlier_twins.get(purpose, self) if known is None else known
        twin = object.__new__(Network)
        twin.__dict__.update(self.__dict__, _shared=True, _sets_sizes=True)
        twin._twins, twin._earlier_twins = {}, {}
        twin._own()
        for name, layer in layers.items():
            node, old = replace(self._nodes[name], layer=layer), earlier._nodes.get(name)
            twin._nodes[name] = old if old and old.same_as(node) else node
        twin.reuse_findings(earlier)
        self._twins[purpose] = twin = twin.clone()
        return twin

    def reuse_findings(self, other: "Network") -> None:
        """Take over the sites and values of the layers that are the same in both."""
        self._own()
        self._sites = {name: site for name, site in other._sites.items() if name in self._nodes}
        self._diagnosed = other._diagnosed & self._nodes.keys()
        kept = {name for name, site in self._sites.items() if site.node is self._nodes[name]}
        self._stale = self._nodes.keys() - kept.difference(
            other._stale, other._cycles, self._cycles
        )
        self.cached = other.cached.copy()
        for name in self._stale | (self.cached.keys() - self._nodes.keys()):
            self._drop_cached(name)

    def reuse_rules(self, other: "Network") -> None:
        """Share what the rules have found for like layers, if both follow the same ones."""
        if other.options == self.options:
            self._rule_cache = other._rule_cache

    def _retire_twins(self) -> None:
        if self._twins:
            self._earlier_twins = {**self._earlier_twins, **self._twins}
        self._twins = {}

    # Editing

    def restore(self, snapshot: "Network") -> None:
        self.__dict__ = snapshot.clone().__dict__

    def change(self, *edits: Callable[["Network"], None]) -> None:
        """Make several edits on a copy, and take them over in one step."""
        self._bind_claims()
        draft = object.__new__(Network)
        draft.__dict__.update(self.__dict__, _shared=True)
        draft._own()
        for edit in edits:
            edit(draft)
        self.__dict__ = draft.__dict__

    def add(self, *nodes: Node) -> None:
        """Add nodes, in any order, which are fed by one another or by the network's."""
        added: dict[str, Node] = {}
        late: list[Handle] = []
        for node in nodes:
            self.check_free(node.name, added)
            for source in node.inputs.values():
                if source and source.layer not in self._nodes and source.layer not in added:
                    late.append(source)
            added[node.name] = node
        if late:
            self._check_sources(late, added)
        self._own()
        self._torn = True
        self._sorted &= not late
        self._has_new_claims = self._has_new_claims or any(map(_has_new_claim, nodes))
        self._sets_sizes = self._sets_sizes or any(map(_sets_sizes, nodes))
        self._nodes.update(added)
        self._position.update(zip(added, count(self._last_position + 1)))
        self._last_position += len(added)
        self._stale.update(added)
        self._link(*nodes)
        self._torn = False

    def update(self, node: Node) -> None:
        """Replace the node that has this one's name."""
        old = self[node.name]
        self._check_sources(node.sources())
        self._bind_claims()
        self._own()
        self._torn = True
        self._has_new_claims = _has_new_claim(node)
        self._sets_sizes |= _sets_sizes(node)
        self._nodes[node.name] = node
        self._stale.add(node.name)
        self._drop_cached(node.name)
        if node.inputs != old.inputs:
            self._unlink(old)
            self._link(node)
            position = self._position
            if self._cycles or any(
                position[s.layer] >= position[node.name] for s in node.sources()
            ):
                self._sorted = False
        self._torn = False

    def connect(self, source: Handle | None, name: str, slot: str) -> None:
        node = self[name]
        self.update(replace(node, inputs={**node.inputs, slot: source}))

    def replace_uses(self, old: Handle, new: Handle) -> None:
        """Feed from `new` all that `old` feeds, the outputs too, but not the layer `new` itself."""
        self[new.layer]

        def redirect(draft: Network) -> None:
            draft._repoint(old.layer, lambda x: new if x == old else x, spare=new.layer)
            draft.wiring = object()

        self.change(redirect)

    def remove(self, *names: str) -> None:
        """Remove layers and the outputs that they give. Their consumers are left unconnected."""
        self.change(*(partial(Network._remove, name=name) for name in names))

    def _remove(self, name: str) -> None:
        self._repoint(self[name].name, lambda _: None)
        self._unlink(self._nodes.pop(name))
        self._forget(name)

    def _forget(self, name: str) -> None:
        for table in (self._position, self._consumers, self._sites, self.cached):
            table.pop(name, None)
        self._stale.discard(name)
        self._diagnosed.discard(name)

    def rename(self, name: str, new_name: str) -> None:
        """It costs as much as the layer's neighbours, so the tables are changed in place."""
        old = self[name]
        self.check_free(new_name)
        self._bind_claims()
        self._own()

        def moved(sources: Mapping[str, Any]) -> dict[str, Any]:
            own = {
                k: Handle(new_name, x.index) for k, x in sources.items() if x and x.layer == name
            }
            return {**sources, **own}

        readers = map(self.__getitem__, (name, *self.consumers(name)))
        nodes = {node.name: replace(node, inputs=moved(node.inputs)) for node in readers}
        nodes[new_name] = replace(nodes.pop(name), name=new_name)
        signature = self.signature and self.signature.renaming(name, new_name)
        self._drop_cached(name)
        self._torn = self._renamed = True
        self._position[new_name] = self._position[name]
        _at_once(
            partial(self._nodes.update, nodes),
            partial(self._nodes.pop, name),
            partial(vars(self).update, outputs=moved(self.outputs), signature=signature),
        )
        self._unlink(old)
        self._consumers[new_name] = [*self.consumers(name)]
        self._link(nodes[new_name])
        self._forget(name)
        self._stale.update(nodes)
        self._sorted &= not self._cycles
        self._torn = False

    def set_output(self, name: str, source: Handle | None) -> None:
        self.wiring, self.memo = object(), {}
        if source is None:
            self.outputs = {key: handle for key, handle in self.outputs.items() if key != name}
        else:
            self.outputs = {**self.outputs, name: Handle(self[source.layer].name, source.index)}

    def set_outputs(self, outputs: Mapping[str, Handle]) -> None:
        self.wiring, self.memo, self.outputs = object(), {}, dict(outputs)

    def set_options(self, options: Options) -> None:
        self._bind_claims()
        self._rebuild(options, self.wiring)

    def _bind_claims(self) -> None:
        """Before an edit, since a file's claims are about the graph as it was when they came."""
        if self._has_new_claims:
            self._infer()

    def _rebuild(self, options: Options, wiring: object = None) -> None:
        """Make all other tables again from the nodes."""
        fresh = Network(options)
        fresh.outputs, fresh._nodes, fresh._sorted = self.outputs, self._nodes.copy(), False
        fresh.signature, fresh.other_signatures = self.signature, self.other_signatures
        fresh._reorder(self._listed())
        fresh._stale.update(self._nodes)
        fresh._has_new_claims, fresh._sets_sizes = self._has_new_claims, self._sets_sizes
        fresh._link(*self._nodes.values())
        fresh.wiring = wiring or object()
        self.__dict__ = fresh.__dict__

    def _own(self) -> None:
        """Stop sharing tables with clones, before changing them."""
        if self._torn:
            self._rebuild(self.options)
        self.derived, self.memo = None, {}
        self._retire_twins()
        if self._shared:
            for table in _SHARED_TABLES:
                setattr(self, table, getattr(self, table).copy())
            self._own_consumers = set()
            self._shared = False

    def check_free(self, name: str, added: Container[str] = ()) -> None:
        if not isinstance(name, str) or not name:
            raise UsageError(f"A layer's name is text that is not empty, not {name!r}.")
        if name in self._nodes or name in added:
            raise UsageError(f"The graph already has a layer named {name!r}.")

    def _check_sources(self, sources: Iterable[Handle], added: Container[str] = ()) -> None:
        for source in sources:
            if source.layer not in added:
                self[source.layer]

    def _link(self, *nodes: Node) -> None:
        self.wiring = object()
        consumers, own = self._consumers, self._own_consumers
        for node in nodes:
            for source in filter(None, node.inputs.values()):
                if (producer := source.layer) not in own or producer not in consumers:
                    own.add(producer)
                    consumers[producer] = [*consumers.get(producer, ()), node.name]
                elif consumers[producer][-1:] != [node.name]:  # It may feed several slots.
                    consumers[producer].append(node.name)

    def _unlink(self, node: Node) -> None:
        self.wiring = object()
        for producer in {source.layer for source in node.sources()}:
            self._consumers[producer] = [n for n in self.consumers(producer) if n != node.name]

    def _repoint(
        self, name: str, redirect: Callable[[Handle], Handle | None], spare: str | None = None
    ) -> None:
        def moved(source: Handle | None) -> Handle | None:
            return redirect(source) if source and source.layer == name else source

        for node in (self[consumer] for consumer in self.consumers(name) if consumer != spare):
            self.update(replace(node, inputs={s: moved(h) for s, h in node.inputs.items()}))
        self.outputs = {key: to for key, source in self.outputs.items() if (to := moved(source))}

    def _drop_cached(self, name: str) -> None:
        waiting = [name]
        while waiting:
            if self.cached.pop(name := waiting.pop(), None) is not None:
                waiting += self.consumers(name)

    # Inference

    def _sort(self) -> None:
        if self._torn:
            self._rebuild(self.options)
        if self._renamed:
            self._reorder(self._listed())
        if not self._sorted:
            order, cycles = sort_layers(self._nodes)
            self._stale.update(name for name in (*cycles, *self._cycles) if name in self._nodes)
            self._reorder(order)
            self._cycles, self._sorted = cycles, True

    def _reorder(self, order: list[str]) -> None:
        nodes = {name: self._nodes[name] for name in order}
        position = {name: at for at, name in enumerate(order)}
        vars(self).update(
            _nodes=nodes, _position=position, _last_position=len(order), _renamed=False
        )

    def _listed(self) -> list[str]:
        """The names in their present order. After an interrupt, the last may have no position."""
        if not self._renamed:
            return [*self._nodes]
        return sorted(self._nodes, key=lambda name: self._position.get(name, math.inf))

    def _infer(self) -> None:
        self._sort()
        if self._stale:
            self._infer_stale()
        self._has_new_claims = False

    def _infer_stale(self, up_to: float = math.inf) -> None:
        """Infer the stale layers in order, and go on to their consumers only if a fact changed."""
        stale, position = self._stale, self._position
        queue = sorted([(position[name], name) for name in stale if position[name] <= up_to])
        while queue and queue[0][0] <= up_to:
            _, name = heapq.heappop(queue)
            site, old = self._infer_layer(self._nodes[name]), self._sites.get(name)
            if old is None or not _same_facts(site, old):
                for consumer in self._consumers.get(name, ()):
                    if consumer not in stale and position[consumer] > position[name]:
                        stale.add(consumer)
                        heapq.heappush(queue, (position[consumer], consumer))
            # Last: after an interrupt, the old site must still show that a fact has changed.
            self._sites[name] = site
            if site.diagnostics:
                self._diagnosed.add(name)
            else:
                self._diagnosed.discard(name)
            stale.discard(name)

    def _infer_layer(self, node: Node) -> Site:
        cycle = self._cycles.get(node.name, ())
        given: dict[str, Fact] = {}
        for slot, source in node.inputs.items():
            if source is None:
                continue
            if source.layer in cycle:
                given[slot] = NOTHING_KNOWN
            elif source.index < len(facts := self._sites[source.layer].facts):
                given[slot] = facts[source.index]
        site = infer(node, given, self.options, fold=not cycle, rule_cache=self._rule_cache)
        if cycle and cycle[0] == node.name:
            report_cycle(site, cycle)
        return site


def cached_on_network(work_out: Callable[[Network], Result]) -> Callable[[Network], Result]:
    """Keep a function's result until the next edit. The result should hold no network."""

    @wraps(work_out)
    def remembered(network: Network) -> Any:
        if work_out not in network.memo:
            network.memo[work_out] = work_out(network)
        return network.memo[work_out]

    return remembered


def _at_once(*steps: Callable[[], object]) -> None:
    """Call built-in functions with no Python code between them, where an interrupt could land."""
    list(map(operator.call, steps))


def _has_new_claim(node: Node) -> bool:
    return node.claim is not None and not node.claim.is_bound


def _sets_sizes(node: Node) -> bool:
    return node.layer.is_boundary and node.layer.unsized() is not node.layer


def _unsized_layers(network: Network) -> dict[str, Layer]:
    return {node.name: node.layer.unsized() for node in network if _sets_sizes(node)}


def _same_facts(a: Site, b: Site) -> bool:
    return len(a.facts) == len(b.facts) and all(map(Fact.same_as, a.facts, b.facts))


def reachable(starts: Iterable[Key], neighbours: Callable[[Key], Iterable[Key]]) -> set[Key]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for name in neighbours(waiting.pop()):
            if name not in found:
                found.add(name)
                waiting.append(name)
    return found
