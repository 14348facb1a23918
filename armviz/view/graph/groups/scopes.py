"""The scope of each card. One whose name tells none takes that of the cards around it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TypeAlias

from armviz.core.ir.network import Network
from armviz.core.ir.scopes import scope_of
from armviz.view.graph.card_graph import CardGraph, CardName

Scope: TypeAlias = tuple[str, ...]

_DEEPEST = 16


def card_scopes(network: Network, cards: CardGraph, layers: Sequence[str]) -> dict[str, Scope]:
    stated = {name: scope_of(name, network[name].origin)[:_DEEPEST] for name in layers}
    if not any(stated.values()) or all(stated.values()):
        return stated
    before = _spread(stated, layers, cards.graph.pred)
    after = _spread(stated, layers[::-1], cards.graph.succ)
    for name in (name for name in layers if not stated[name]):
        if name in after and (name in before or not cards.graph.pred[name]):
            stated[name] = _shared([after[name], before.get(name, after[name])])
    return stated


def _spread(
    stated: Mapping[str, Scope],
    order: Iterable[str],
    neighbours: Mapping[CardName, Iterable[CardName]],
) -> dict[CardName, Scope]:
    """For each card, what the nearest stated scopes on one side of it have in common."""
    found: dict[CardName, Scope] = {}
    for name in order:
        if stated[name]:
            found[name] = stated[name]
        elif near := [found[each] for each in neighbours[name] if each in found]:
            found[name] = _shared(near)
    return found


def _shared(scopes: list[Scope]) -> Scope:
    agreed = takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False))
    return tuple(names[0] for names in agreed)
