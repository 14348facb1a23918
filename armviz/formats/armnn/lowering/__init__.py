"""Rewriting a network into layers and fields that Arm NN has, and computes correctly.

A rule takes a `Step`. It returns the outputs of the layers that replace it, or None.
Those layers meet the rules in turn, and an output that differs in shape is reshaped.
"""

from armviz.core.ir.network import Network
from armviz.formats.armnn.lowering import extras, workarounds
from armviz.formats.armnn.lowering.builder import Lowering
from armviz.formats.exporter.refusals import Refusals


def lower(network: Network, refusals: Refusals, force: bool) -> tuple[Network, dict[str, str]]:
    """The new network, and for each of its layers, the old one that it stands for."""
    lowering = Lowering(network, [*extras.RULES, *workarounds.RULES], refusals, force)
    return lowering.network, lowering.owners
