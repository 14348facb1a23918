"""A rule: its name, the layers that it is for, and what it claims of its results."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import auto
from typing import TypeAlias

from armviz.core.choice import Choice
from armviz.core.inference.operand import NotKnown
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.rewrites.rules.match import Match

Planner: TypeAlias = Callable[[Match], str | None]
"""Plans edits and says what they do, as a fix's title would. None if the rule does not apply."""


class Exactness(Choice):
    Exact = auto()
    """The same values, bit for bit."""
    Rounding = auto()
    """The same arithmetic in another order, so a result may round the other way."""


@dataclass(frozen=True)
class Rule:
    name: str
    layers: tuple[type[Layer], ...]
    exactness: Exactness
    plan: Planner

    def fix(self, network: Network, layer: str) -> Fix | None:
        """The rule's edits at a layer, if it applies there and they give valid layers."""
        if not isinstance(network[layer].layer, self.layers):
            return None
        if (site := network.site(layer)).errors:
            return None
        match = Match(network, site)
        try:
            title = self.plan(match)
        except NotKnown:
            return None
        if title is None or not match.is_valid:
            return None
        return Fix(title, match.edits, changes_results=False)


def rule(*layers: type[Layer], exactness: Exactness) -> Callable[[Planner], Rule]:
    """Make a rule for these types of layer. A function `fold_pad` gives the rule "fold-pad"."""
    return lambda plan: Rule(plan.__name__.replace("_", "-"), layers, exactness, plan)
