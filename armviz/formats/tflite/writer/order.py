"""The file's order of operators, as far as the wiring allows. A new one precedes its reader."""

import math

from armviz import layers as L
from armviz.core.ir.ordering import producers_first
from armviz.formats.tflite.writer.matching import Match
from armviz.formats.tflite.writer.source import Unit


def in_order(match: Match) -> tuple[list[Unit | str], bool]:
    """The operators to copy and the layers to write, and whether they form a cycle."""
    copied = [unit for unit in match.units if unit in match.copied or not unit.layers]
    step_of: dict[str, Unit | str] = {n.name: n.name for n in match.network}
    step_of |= {name: unit for unit in copied for name in match.layers(unit)}
    entangled = [unit for unit in copied if unit.is_entangled]
    previous: dict[Unit | str, Unit] = dict(zip(entangled[1:], entangled, strict=False))

    def place(step: Unit | str) -> tuple[bool, float]:
        if isinstance(step, Unit):
            return False, step.index
        unit, layer = match.unit(step), match.network[step].layer
        return isinstance(layer, L.NextState), unit.index if unit else math.inf

    def producers(step: Unit | str) -> list[Unit | str]:
        sources = [p for name in match.layers(step) for p in match.network.producers(name)]
        steps = [step_of[name] for name in sources if step_of[name] != step]
        return [previous[step], *steps] if step in previous else steps

    steps = dict.fromkeys([*copied, *step_of.values()])
    return producers_first(sorted(steps, key=place), producers)
