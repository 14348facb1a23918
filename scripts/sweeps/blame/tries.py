"""Spoiling a model's scales one at a time, and seeing what the comparison says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import armviz as av
from armviz.analysis.compare.results import Comparison
from scripts.sweeps.blame.subjects import FACTORS, Subject, one_of


class Try(NamedTuple):
    subject: Subject
    reference: str
    kind: str
    """Which sort of scale was spoilt, or "sound"."""
    about: str
    is_right: bool
    verdict: str

    def __str__(self) -> str:
        model = f"{self.subject.name} ({self.subject.form}) against {self.reference}"
        return f"{model}, {self.kind} {self.about}: {self.verdict}"


def tries(subject: Subject, generator: np.random.Generator, count: int) -> Iterator[Try]:
    """The sound model, and `count` spoilt ones, on data that calibration has not seen."""
    references = {name: av.load(model) for name, model in subject.references.items()}

    def compared(reference: av.Graph, graph: av.Graph) -> Comparison:
        pair = one_of(generator, [(reference, graph), (graph, reference)])
        return av.compare(*pair, subject.data(generator))

    if "float" in references:
        found = compared(references["float"], references["sound"])
        yield Try(subject, "float", "sound", "", found.agrees, _verdict(found))
    for _ in range(count):
        name, factor = one_of(generator, [*FACTORS.items()])
        reference, spoilt = one_of(generator, [*references]), subject.spoil(generator, factor)
        found = compared(references[reference], av.load(spoilt.model))
        is_right = not spoilt.culprits.isdisjoint(found.diverging[:1])
        about = f"{spoilt.scale} {name}"
        yield Try(subject, reference, spoilt.kind, about, is_right, _verdict(found))


def _verdict(found: Comparison) -> str:
    notes = [row.note for row in found.rows if row.diverges]
    return " ".join([found.headline, *notes[:1], *found.caveats])
