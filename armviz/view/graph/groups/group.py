"""A tree of groups, whose leaves are cards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TypeAlias

from armviz.core.execution.paths import LayerPath
from armviz.core.layer.traits import Family
from armviz.core.text import counted, printable
from armviz.view.graph.card_graph import CardName

MOST_AT_TOP, MOST_IN_GROUP = 30, 60
MINOR = Family.Elementwise, Family.Movement, Family.Shape, Family.Conversion, Family.Boundary
"""The families that say least about what a group does, and the least of all last."""
FEWEST_TRAINED = 64
"""Fewer constant elements than this are taken for settings, not for trained weights."""


class Kind(StrEnum):
    Model = "model"
    Signature = "signature"
    Subgraph = "subgraph"
    Holder = "holder"
    """A layer, such as an If, around its subgraphs."""
    Operator = "operator"
    """A layer with its Quantize and Dequantize, or with the other steps of its operator."""
    Module = "module"
    """A module, function or name scope."""
    Block = "block"
    """Found from the wiring."""
    Repeat = "repeat"
    Ports = "ports"
    """Inputs or outputs, where there are many."""


@dataclass(eq=False, repr=False)
class Group:
    name: str
    kind: Kind
    members: "list[Member]"
    """Its own cards and the groups in it, producers before consumers."""
    scope: tuple[str, ...] = ()
    """The module that it stands for, if any."""
    main: str | None = None
    """The layer that a Holder or an Operator is shown as."""
    rounds: "Sequence[Member]" = ()
    """What a Repeat repeats. If they are many, its members are runs of them."""
    within: LayerPath = ()
    """The path to the subgraph or signature of its layers: `g[*group.within, name]` is one."""
    parent: "Group | None" = field(default=None, init=False)
    key: str = field(default="", init=False)
    """The names from the top down. It tells the same group again after an edit."""

    @property
    def layers(self) -> list[str]:
        """The layers that have a card of their own here. Weights are rows of those cards."""
        own = self.cards if self.kind is Kind.Holder else self.members
        return [card for card in own if isinstance(card, str)]

    @property
    def groups(self) -> "list[Group]":
        return [member for member in self.members if isinstance(member, Group)]

    @property
    def is_network(self) -> bool:
        return self.kind in (Kind.Model, Kind.Signature, Kind.Subgraph)

    @cached_property
    def cards(self) -> list[CardName]:
        """At any depth, but not those of other networks."""
        if self.kind is Kind.Holder:
            return [self.name]
        own = (m for m in self.members if not (isinstance(m, Group) and m.is_network))
        return [card for member in own for card in cards_of(member)]

    @cached_property
    def way(self) -> "list[Group]":
        """From the top down to this group."""
        return [*self.parent.way, self] if self.parent else [self]

    @property
    def opens_with(self) -> "list[Group]":
        """A loop opens with its body, since there is nothing else in it."""
        return [each for each in self.groups if each.is_network and not self.members[1:]]

    def within_of(self, member: "Member") -> LayerPath:
        """The network of one of its members. A subgraph's group counts as lying in its own."""
        return (member if isinstance(member, Group) else self).within

    def walk(self) -> "Iterator[Group]":
        """This group and all those in it."""
        yield self
        for group in self.groups:
            yield from group.walk()

    def __repr__(self) -> str:
        inner = (f"\n  {group._headline()}" for group in self.groups)
        return f"<Group {self._headline()}>{''.join(inner)}"

    def _headline(self) -> str:
        parts = counted(len(self.layers), "layer"), counted(len(self.groups), "group")
        return f"{printable(self.name)}: {', '.join(parts)}"


Member: TypeAlias = CardName | Group


def cards_of(member: Member) -> list[CardName]:
    return member.cards if isinstance(member, Group) else [member]


def name_of(member: Member) -> str:
    return member if isinstance(member, str) else member.name


def grouped(members: list[Member], kind: Kind, name: str = "") -> Member:
    """One member needs no group around it."""
    return members[0] if len(members) == 1 else Group(name, kind, members)
