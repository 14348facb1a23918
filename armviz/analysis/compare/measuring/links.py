"""The tensors of two graphs that are known to correspond, and trials of the layers after them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from armviz.analysis.compare.matching.layouts import Link, Order, Sizes, possible_orders
from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring.differences import Measurement, deviation, measure
from armviz.analysis.compare.measuring.encodings import step_of
from armviz.analysis.compare.measuring.judging import Judge, results_of
from armviz.analysis.compare.measuring.sides import Side, Stored
from armviz.analysis.compare.measuring.trials import Trial
from armviz.analysis.compare.results import Deviation
from armviz.core.errors import RunError
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape


class Ends(NamedTuple):
    """The tensors of two units that should hold the same values."""

    ours: Unit
    theirs: Unit
    tensors: Sequence[tuple[Handle, Handle]]

    @classmethod
    def of(cls, ours: Unit, theirs: Unit) -> "Ends":
        tensors = [
            (x or forms[0], y or other_forms[0])
            for forms, other_forms in zip(ours.exits.values(), theirs.exits.values(), strict=False)
            for x, y in zip_longest(forms, other_forms)
        ]
        return cls(ours, theirs, tensors)


class Outcome(NamedTuple):
    """What came of trying two layers on the same inputs."""

    ends: Ends
    links: Sequence[Link] = ()
    """Empty if the results cannot be set side by side."""
    errors: Sequence[Measurement] = ()
    fault: str | None = None
    """None if they agree. Otherwise what is wrong, or "" if that is not plain."""
    trials: tuple[Trial, Trial] | None = None

    @property
    def layers(self) -> list[str]:
        """Those of the first graph that were tried."""
        return self.trials[0].region.layers if self.trials else []


class Links:
    """Each pair of layers that has been compared links its results. A later layer is tried with
    all that lies between it and those links, given the first graph's values there.

    So layers that only one graph has, or has merged, need no rules of their own.
    """

    def __init__(self, first: Side, second: Side, judge: Judge) -> None:
        self.a, self.b, self.judge = first, second, judge
        self.of_ours: dict[Handle, Link | None] = {}
        self.of_theirs: dict[Handle, Link | None] = {}
        """None for a tensor that has been compared, but has no like in the other graph."""

    def add(self, outcome: Outcome) -> None:
        for ours, theirs in outcome.ends.tensors:
            self.of_ours[ours] = self.of_theirs[theirs] = None
        for link in reversed(outcome.links):
            self.of_ours[link.ours] = self.of_theirs[link.theirs] = link

    def accumulated(self, links: Sequence[Link]) -> tuple[Deviation, list[Measurement]]:
        """How far some tensors are apart when each graph runs from its inputs."""
        a, b = self.a, self.b
        errors = [measure(a.real(each.ours), each.as_ours(b.real(each.theirs))) for each in links]
        encodings = (x for each in links for x in (a.encoding(each.ours), b.encoding(each.theirs)))
        return deviation(errors, max(map(step_of, encodings), default=0)), errors

    def shared(self, links: Iterable[Link]) -> tuple[dict[Handle, Array], dict[Handle, Array]]:
        """For each graph, the first one's values at these links, rounded as the second holds them.
        A tensor that holds just those values already is left out."""
        a, b = self.a, self.b
        ours, theirs = dict[Handle, Array](), dict[Handle, Array]()
        for link in links:
            is_alike = a.encoding(link.ours).same_encoding(b.encoding(link.theirs))
            if not (is_alike and a.run[link.ours] is b.run[link.theirs]):
                theirs[link.theirs] = b.stored(link.theirs, link.as_theirs(a.real(link.ours)))
            if not is_alike:
                ours[link.ours] = a.stored(link.ours, link.as_ours(b.real(link.theirs, theirs)))
        return ours, theirs

    def attempt(
        self, ends: Ends, order: Order | None = None, instead: tuple[Stored, Stored] = ({}, {})
    ) -> Outcome:
        """`order` is that of the results' axes, if it is known. `instead` holds, for each graph,
        values that stand in for tensors on the way."""
        ours = self.a.region((x.layer for x, _ in ends.tensors), self.of_ours)
        theirs = self.b.region((y.layer for _, y in ends.tensors), self.of_theirs)
        given = self.shared(filter(None, map(self.of_theirs.get, theirs.inputs)))
        first = Trial(self.a, ends.ours, ours, {**given[0], **instead[0]})
        second = Trial(self.b, ends.theirs, theirs, {**given[1], **instead[1]})
        try:
            return self._outcome(ends, order, first, second)
        except RunError as error:
            fault = f"no value for the same inputs: {error}"
            return Outcome(ends, fault=fault, trials=(first, second))

    def _outcome(self, ends: Ends, order: Order | None, first: Trial, second: Trial) -> Outcome:
        links, errors, fault = [], [], None
        for ours, theirs in ends.tensors:
            shapes = first.shape(ours), second.shape(theirs)
            options = [Link(ours, theirs, n, *shapes) for n in self._orders(*shapes, order, first)]
            if not options:
                mismatch = " against ".join(map(format_shape, shapes))
                return Outcome(ends, fault=mismatch, trials=(first, second))
            tried = ((link, results_of(first, second, link)) for link in options)
            link, results = min(tried, key=lambda each: each[1].error.whole.rms)
            links.append(link)
            errors.append(results.error)
            if fault is None:
                fault = self.judge.fault(first, second, link, results)
        return Outcome(ends, links, errors, fault, (first, second))

    def _orders(self, ours: Sizes, theirs: Sizes, known: Order | None, trial: Trial) -> list[Order]:
        """Where the shapes fit several orders of the axes, the values will tell."""
        if not self.judge.is_conversion and not known:
            return [()] * (ours == theirs)
        before = [link.order for link in map(self.of_ours.get, trial.region.inputs) if link]
        orders = possible_orders(ours, theirs, before if known is None else [known])
        return [known] if known is not None and known in orders else orders
