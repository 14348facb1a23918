"""What the sweeps of saved files share."""

from dataclasses import dataclass, field

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.cases import Arrays, Case, Outcome
from scripts.sweeps.tally import Tally


@dataclass(frozen=True)
class Saved(Case):
    refusal: str | None = None
    """From `save`. There is then no model."""
    expected: Arrays = field(default_factory=dict)


def written(graph: av.Graph, suffix: str, *, stops: bool = False) -> tuple[bytes, str | None]:
    """Its file, or else the refusal. With `stops`, it goes through an .armviz file first."""
    if stops:
        graph = av.load(to_bytes(graph.snapshot(), ".armviz", validate))
    try:
        return to_bytes(graph.snapshot(), suffix, validate), None
    except av.SaveError as refusal:
        return b"", str(refusal)


def none_fails(tally: Tally) -> bool:
    return not any(outcome.is_failure for outcome in tally.outcomes)


def all_agree(tally: Tally) -> bool:
    return set(tally.outcomes) == {Outcome.AGREED}
