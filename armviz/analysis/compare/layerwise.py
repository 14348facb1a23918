"""Walking two graphs side by side, and making a row of each pair of layers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from armviz.analysis.compare.matching.layouts import Link, Order, order_between
from armviz.analysis.compare.matching.pairing import Pairs, is_guess
from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring.differences import SAME, Measurement, deviation
from armviz.analysis.compare.measuring.encodings import has_few_bits
from armviz.analysis.compare.measuring.judging import Judge
from armviz.analysis.compare.measuring.links import Ends, Links, Outcome
from armviz.analysis.compare.measuring.sides import Side
from armviz.analysis.compare.measuring.suspects import find_culprit, is_only_rearranged
from armviz.analysis.compare.results import Deviation, Row
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import PRODUCTS, Family
from armviz.core.text import counted, listing

_MERGED = (Family.Activation, Family.Elementwise, Family.Normalization)
"""What a converter or quantizer may merge into the layer before."""
_MOST_MERGED = 4


class Walk:
    def __init__(self, first: Side, second: Side, pairs: Pairs, judge: Judge) -> None:
        self._a, self._b, self._pairs, self._judge = first, second, pairs, judge
        self._paired = {*pairs, *pairs.values()}
        self._links = Links(first, second, judge)
        self._unsettled: dict[str, Outcome] = {}
        """The pairs that differ, though a later layer may yet undo that."""
        self._is_exact = not judge.is_conversion
        """Whether all pairs so far have had one precision, and have agreed."""
        self._rows: dict[str, Row] = {}
        self._output_rows: list[Row] = []

    @property
    def rows(self) -> list[Row]:
        return [*self._rows.values(), *self._output_rows]

    def compare_layers(self, unit: Unit, changes: Sequence[str], order: Order | None) -> None:
        """`order` is that of their axes, if it is known."""
        twin, is_conversion = self._pairs[unit], self._judge.is_conversion
        row, ends = Row(unit.name, twin.name, includes=tuple(unit.members)), Ends.of(unit, twin)
        if lacking := self._without_values(row, ends, changes):
            self._rows[unit.name] = lacking
            self._links.add(Outcome(ends))
            return
        if order is None and is_conversion:
            order = order_between(unit.core.layer, twin.core.layer)
        outcome = (None if changes else self._unchanged(ends)) or self._best(unit, twin, order)
        is_final = outcome.fault is None or not self._may_be_undone(unit, twin)
        outcome = self._blamed(outcome, order, is_final)
        ours = [*self._followers(unit, outcome.ends.ours)]
        merged = [each.name for each in (*ours, *self._followers(twin, outcome.ends.theirs))]
        notes = [f"with {listing(merged)}"] if merged else []
        if outcome.fault is not None or not is_conversion:  # Formats spell one thing differently.
            notes += changes
        if ours:
            row = replace(row, includes=tuple(n for each in (unit, *ours) for n in each.members))
        self._rows[unit.name] = self._filled(row, outcome, notes)
        if is_final or outcome.fault is None:
            self._links.add(outcome)
        else:
            self._unsettled[unit.name] = outcome

    def compare_outputs(self, name: str, ours: Handle, theirs: Handle) -> Deviation | None:
        """How far two outputs are apart. They get a row unless a pair of layers gives them."""
        unit, twin = self._a.units.owners[ours.layer], self._b.units.owners[theirs.layer]
        ends, notes = Ends(unit, twin, [(ours, theirs)]), [f"as the output {name}"]
        link, twin_link = self._links.of_ours.get(ours), self._links.of_theirs.get(theirs)
        if link and twin_link and (link.theirs == theirs or twin_link.ours == ours):
            return self._links.accumulated([link._replace(theirs=theirs)])[0]
        row = self._without_values(Row(unit.name, twin.name), ends, notes)
        if row is None:
            outcome = self._blamed(self._links.attempt(ends), None, is_final=False)
            row = self._filled(Row(unit.name, twin.name), outcome, notes)
        if self._pairs.get(unit) is not twin or ours.index != theirs.index:
            self._output_rows.append(row)
        return row.accumulated

    def note_missing_result(self, handle: Handle) -> None:
        unit = self._a.units.owners[handle.layer]
        if unit not in self._pairs and handle not in self._links.of_ours:
            note = "the other graph lacks this result"
            self._output_rows.append(Row(unit.name, "", note=note, diverges=True))

    def wrong_guesses(self, outputs: Iterable[tuple[Handle, Handle]]) -> set[Unit]:
        """Walk without the guessed pairs that differ. Those that nothing after them misses were
        not the same layer. This takes the place of `compare_layers`."""
        a, b = self._a, self._b
        doubted, at_fault = set[Unit](), set[str]()
        for unit in a.pace.through([each for each in a.units if each in self._pairs]):
            twin = self._pairs[unit]
            if a.lack_of_values(unit.members) or b.lack_of_values(twin.members):
                self._links.add(Outcome(Ends.of(unit, twin)))
                continue
            outcome = self._best(unit, twin, None)
            if outcome.fault is not None and self._is_doubtful(unit, twin, outcome):
                doubted.add(unit)
                continue
            self._links.add(outcome)
            if outcome.fault is not None:
                at_fault.update(outcome.layers)
        for ours, theirs in outputs:
            link = self._links.of_ours.get(ours)
            if not (link and link.theirs == theirs):
                unit, twin = a.units.owners[ours.layer], b.units.owners[theirs.layer]
                outcome = self._links.attempt(Ends(unit, twin, [(ours, theirs)]))
                if outcome.fault is not None:
                    at_fault.update(outcome.layers)
        return {unit for unit in doubted if at_fault.isdisjoint(unit.members)}

    def _is_doubtful(self, unit: Unit, twin: Unit, outcome: Outcome) -> bool:
        """Products are told by their weights. And a quantized layer's fault may pass for noise
        once it is tried as part of a later layer."""
        a, b = self._a, self._b
        is_read = a.network.consumers(unit.members[-1]) or a.units.gives_output(unit)
        if not (is_guess(a.units, unit, b.units, twin) and is_read):
            return False
        encodings = (x for n in outcome.links for x in (a.encoding(n.ours), b.encoding(n.theirs)))
        is_coarse = any(each.is_quantized or has_few_bits(each) for each in encodings)
        return not outcome.links or not (is_coarse or unit.core.layer.family in PRODUCTS)

    def _without_values(self, row: Row, ends: Ends, notes: Sequence[str]) -> Row | None:
        """A row that says why, if either layer has no values."""
        ours = self._a.lack_of_values(ends.ours.members)
        theirs = self._b.lack_of_values(ends.theirs.members)
        if not (reason := ours or theirs):
            return None
        note, neither = "; ".join([f"no value: {reason}", *notes]), bool(ours and theirs)
        return replace(row, note=note, diverges=not neither, obstacle=reason if neither else "")

    def _unchanged(self, ends: Ends) -> Outcome | None:
        """A layer that is the same in both graphs has no error of its own, and needs no trial."""
        a, b, (unit, twin, tensors) = self._a, self._b, ends
        if self._judge.is_conversion or not unit.producers or a.layers(unit) != b.layers(twin):
            return None
        for x, y in zip(a.sources(unit), b.sources(twin), strict=False):
            link = self._links.of_ours.get(x)
            is_weight = x.layer in a.units.weights and y.layer in b.units.weights
            if not (is_weight or (link and link.theirs == y)):
                return None
        links = [Link(x, y, (), a.run[x].shape, b.run[y].shape) for x, y in tensors]
        if any(link.shape != link.their_shape for link in links):
            return None
        return Outcome(ends, links, [Measurement(SAME)])

    def _best(self, unit: Unit, twin: Unit, order: Order | None) -> Outcome:
        """Try two layers as they stand, and with what the other graph may have merged in."""
        a, b = self._a, self._b
        if len(unit.exits) != len(twin.exits) and not (
            a.units.gives_one_tensor(unit) and b.units.gives_one_tensor(twin)
        ):
            fault = f"{counted(len(unit.exits), 'output')} against {len(twin.exits)}"
            return Outcome(Ends.of(unit, twin), fault=fault)
        ours = [u for u in (unit, *self._followers(unit)) if not a.lack_of_values(u.members)]
        theirs = [u for u in (twin, *self._followers(twin)) if not b.lack_of_values(u.members)]
        options = [Ends.of(*pair) for pair in product(ours, theirs)]
        if self._judge.is_conversion or a.layers(unit) != b.layers(twin):
            options.reverse()  # Merged layers are likelier than ones that an edit added.
        failures = []
        for ends in options:
            if (outcome := self._links.attempt(ends, order)).fault is None:
                return outcome
            failures.append(outcome)
        return min(failures, key=lambda outcome: not outcome.links)

    def _followers(self, unit: Unit, last: Unit | None = None) -> Iterator[Unit]:
        """The layers after one that have no counterpart and may be merged into it, up to `last`."""
        units = self._a.units if unit in self._pairs else self._b.units
        for _ in range(_MOST_MERGED if unit.producers else 0):
            if unit is last or len(unit.consumers) != 1 or units.gives_output(unit):
                return
            (unit,) = unit.consumers
            if unit in self._paired or unit.producers[1:] or unit.core.layer.family not in _MERGED:
                return
            yield unit

    def _may_be_undone(self, unit: Unit, twin: Unit) -> bool:
        """Whether a difference here may be only another way to the values of a later layer."""
        layer = unit.core.layer
        if not unit.producers or layer.family in PRODUCTS:
            return False
        if self._judge.is_conversion:
            return True
        around = (*unit.producers, *unit.consumers, *twin.producers, *twin.consumers)
        is_rewritten = unit.name != twin.name or not self._paired.issuperset(around)
        return is_rewritten and (layer.moves_data() or layer.family is Family.Shape)

    def _blamed(self, outcome: Outcome, order: Order | None, is_final: bool) -> Outcome:
        """The outcome, less any fault of an earlier layer, whose row is then marked instead."""
        if not (self._judge.is_conversion or self._unsettled):
            return outcome
        name, failed = outcome.ends.ours.name, outcome
        if failed.fault is not None and (
            found := find_culprit(self._links, failed, order, self._unsettled, self._paired)
        ):
            suspect, outcome = found
            if suspect.graph:
                note = f"only in the {suspect.graph} graph, and {name} agrees without it"
                row = Row(suspect.name, suspect.name if suspect.graph == "second" else "")
                self._rows[suspect.name] = self._filled(row, failed._replace(fault=note), ())
            else:
                self._links.add(self._unsettled.pop(suspect.name))
        for earlier in (each for each in outcome.layers if each in self._unsettled):
            if outcome.fault is None or (is_final and is_only_rearranged(self._unsettled[earlier])):
                row, note = self._rows[earlier], f"counts as part of {name}"
                self._rows[earlier] = Row(row.layer, row.other, note=note, includes=row.includes)
                del self._unsettled[earlier]
        return outcome

    def _filled(self, row: Row, outcome: Outcome, notes: Sequence[str]) -> Row:
        diverges = outcome.fault is not None
        note = "; ".join(filter(None, [outcome.fault, *notes]))
        self._is_exact = self._is_exact and not diverges and self._has_one_precision(outcome)
        if not outcome.links:
            return replace(row, note=note, diverges=diverges)
        accumulated, errors = self._links.accumulated(outcome.links)
        if notes and not accumulated.max_error and not self._has_numbers(outcome.links):
            reason = f"{row.layer} has changed, but this data gives it no numbers to compare."
            return replace(row, note=f"no numbers; {note}", obstacle=reason)
        if self._is_exact:  # Errors too small to blame may still grow into one that matters.
            encodings = (self._a.encoding(link.ours) for link in outcome.links)
            diverges = any(map(self._judge.differ, errors, encodings))
            self._is_exact = not diverges
        own = deviation(outcome.errors, accumulated.step)
        return row.with_errors(own, accumulated, note=note, diverges=diverges)

    def _has_one_precision(self, outcome: Outcome) -> bool:
        trials = outcome.trials
        return not trials or all(self._judge.is_exact(*trials, link) for link in outcome.links)

    def _has_numbers(self, links: Sequence[Link]) -> bool:
        return not all(np.isnan(self._a.real(link.ours)).all() for link in links)
