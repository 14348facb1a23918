"""Saying what a format cannot express: every such layer, each with its reason."""

from collections.abc import Iterator
from contextlib import contextmanager

from armviz.core.errors import SaveError
from armviz.core.inference.operand import NotKnown
from armviz.core.text import counted

_MOST_STEPS = 2_000


class Inexpressible(Exception):  # noqa: N818 - a finding, which `Refusals` turns into an error
    """Its text follows the layer's name: "Arm NN has no TopK layer"."""


def unrolled(steps: int) -> range:
    """The steps of a sequence, of which each is written as some thirty layers."""
    if not 0 < steps <= _MOST_STEPS:
        raise Inexpressible(f"only 1 to {_MOST_STEPS:,} steps are written out, not {steps:,}")
    return range(steps)


class Refusals:
    """Collects the layers that cannot be written, so that one error names them all."""

    def __init__(self, suffix: str, advice: str = "") -> None:
        self.suffix, self.advice = suffix, advice
        self.reasons: dict[str, str] = {}

    def add(self, layer: str, reason: str) -> None:
        self.reasons.setdefault(layer, reason)

    @contextmanager
    def at(self, layer: str) -> Iterator[None]:
        """Around the writing of one layer. If that cannot be done, note why and go on."""
        try:
            yield
        except Inexpressible as why:
            self.add(layer, str(why))
        except NotKnown:
            self.add(layer, "writing it needs a size or a type that is not known")

    def raise_within(self, field: str) -> None:
        """The first refusal in a subgraph, as that of the layer which holds it in this field."""
        for layer, reason in self.reasons.items():
            raise Inexpressible(f"at {layer} in its {field}, {reason}")

    def raise_any(self) -> None:
        if self.reasons:
            count = counted(len(self.reasons), "layer")
            lines = [f"{layer}: {reason}." for layer, reason in self.reasons.items()]
            headline = f"{count} cannot be written as {self.suffix}."
            raise SaveError(headline, lines, tuple(self.reasons), self.advice)
