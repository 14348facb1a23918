"""Names for the groups that no scope names."""

import re
from collections.abc import Iterator
from itertools import count

from armviz.core.ir.network import Network
from armviz.view.graph.groups.group import Group, Kind, Member, name_of
from armviz.view.graph.groups.repeats import repeat_name

_NUMBERED_START = re.compile(r"[^\W\d]{1,16}[._]?\d+(?=[._: -])")


def name_groups(network: Network, members: list[Member], outer: str = "") -> None:
    """A block is called as all its layers' names begin, such as `b12`. Otherwise it is numbered:
    `block 2`, and in that `block 2.1`."""
    numbers = count(1)
    for group in _siblings(members):
        number = ""
        if group.kind is Kind.Repeat:
            first, last = (_title(network, group.rounds[at]) for at in (0, -1))
            group.name = repeat_name(first, last, len(group.rounds))
            continue
        if group.kind is Kind.Ports:
            group.name = group.name or f"{name_of(group.cards[0])}, …"
        elif not group.name:
            shared = None if outer else _shared_start(group)
            group.name = number = shared or f"{outer or 'block '}{next(numbers)}"
        if group.kind is not Kind.Holder:
            name_groups(network, group.members, number and f"{number}.")


def _siblings(members: list[Member]) -> Iterator[Group]:
    """The groups of one level. The rounds of a repeat count among them, and come before it."""
    for member in members:
        if isinstance(member, Group):
            yield from _siblings(member.members) if member.kind is Kind.Repeat else ()
            yield member


def _shared_start(group: Group) -> str | None:
    matches = (_NUMBERED_START.match(name_of(card)) for card in group.cards)
    starts = {match and match[0] for match in matches}
    return starts.pop() if len(starts) == 1 else None


def _title(network: Network, member: Member) -> str:
    layer = member.main if isinstance(member, Group) else name_of(member)
    return network[layer].layer.title if layer else name_of(member)
