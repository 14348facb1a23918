"""Where a resized graph would be valid by accident, and wrong, a layer holds it to its old size."""

from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from armviz import layers as L
from armviz.core.dims.dim import Dim, as_dim
from armviz.core.dims.relations import Clause, names_in
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.text import listing
from armviz.rewrites.resizing.symbols import Change, fixes_a_product


class Obstacle(NamedTuple):
    layer: str
    reason: str


def guard(
    network: Network, site: Site, change: Change, reason: str, held: Set[str] | None
) -> tuple[str, Node] | None:
    """A slot of the layer, and a layer to put before it that keeps these symbols as they were."""

    def concerns(size: object) -> bool:
        return isinstance(size, Dim) and (held is None or not size.names.isdisjoint(held))

    x = next((x for x in site.inputs if any(map(concerns, x.fact.info.sizes or ()))), None)
    if x is None:
        return None
    name = site.node.name
    shape = tuple(change.old(size) if concerns(size) else None for size in x.dims)
    layer = _ensuring(shape, f"{short_name(network, name, 40)} comes next, and {reason}")
    return x.slot, Node(network.fresh_name(f"{name}_size"), layer, {"input": x.source})


def hold(network: Network, site: Site, change: Change, reason: str, held: Set[str] | None) -> None:
    """At the layer if its inputs show those sizes, and else at the graph's inputs."""
    if (found := guard(network, site, change, reason, held)) is None:
        name = short_name(network, site.node.name, 40)
        _hold_inputs(network, change, held or set(), f"{name} comes later, and {reason}")
        return
    slot, node = found
    network.add(node)
    network.connect(Handle(node.name), site.node.name, slot)


def fixed_inputs(site: Site) -> str:
    fixed = [x for x in site.inputs if not x.fact.info.has_formulas]
    return "takes no other size" + (f", since {listing(fixed)}" if fixed else "")


def hold_aspect_ratio(network: Network, site: Site, change: Change) -> bool:
    """A table for 4×4 patches also fits 2×8 of them. Whether the inputs had to be held."""
    names = {name for clause in _reshuffled(site, change) for name in names_in(clause)}
    reason = f"{site.node.name} {fixed_inputs(site)}, and other sides would only shuffle it"
    _hold_inputs(network, change, names, reason)
    return bool(names)


def _hold_inputs(network: Network, change: Change, held: Set[str], reason: str) -> None:
    for name, formulas in change.formulas.items():
        old = tuple(
            change.old(n) if isinstance(n, Dim) and n.names <= held else None for n in formulas
        )
        if any(old):
            node = Node(
                network.fresh_name(f"{name}_size"), _ensuring(old, reason), {"input": Handle(name)}
            )
            network.add(node)
            network.replace_uses(Handle(name), Handle(node.name))


def _reshuffled(site: Site, change: Change) -> Iterator[Clause]:
    """The conditions that fix a product whose factors may change."""
    new = {
        name: symbol.new for name, symbol in change.symbols.items() if isinstance(symbol.new, int)
    }
    for clause in filter(fixes_a_product, site.conditions):
        atoms = (as_dim(atom) for relation in clause for atom in relation.gap.atoms)
        if any(factor.evaluate(new) != change.old(factor) for factor in atoms):
            yield clause


def _ensuring(shape: Iterable[int | None], reason: str) -> L.EnsureShape:
    sizes = [-1 if size is None else size for size in shape]
    return L.EnsureShape(shape=sizes, reason=reason)
