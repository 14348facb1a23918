"""One pass over the layers, in which each takes the first of its options that lets the sizes by."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from armviz import layers as L
from armviz.core.dims.dim import Dim, Whole
from armviz.core.dims.relations import names_in
from armviz.core.execution.run import Progress
from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.core.inference.rule_cache import RuleCache
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.constants import constant_layers
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Handle, Node
from armviz.rewrites.resizing.factors import Factors, factors_in
from armviz.rewrites.resizing.followers.options import options_at
from armviz.rewrites.resizing.followers.place import Option, Place, Resize
from armviz.rewrites.resizing.obstacles import fixed_inputs, guard
from armviz.rewrites.resizing.stretching import stretch_at
from armviz.rewrites.resizing.symbols import Change

_MOST_REVISED = 6
"""How many earlier choices are revised, one at a time, when a layer is stuck."""
_FARTHEST = 200
"""How many layers back those may lie."""


@dataclass
class Step:
    """What became of one layer."""

    site: Site
    """With formulas in its fields, where sizes were baked."""
    known: dict[Dim, Factors]
    option_count: int = 1
    added: list[Node] = field(default_factory=list)
    """New layers before it."""
    is_stuck: bool = False
    unguarded: tuple[str, frozenset[str] | None] | None = None
    """An obstacle that no fault would show, and the symbols that it concerns."""


class Walk:
    def __init__(self, change: Change, resize: Resize, progress: Progress | None = None) -> None:
        self.change, self._before, self.progress = change, change.before, progress
        self._resize = resize
        self.steps: dict[str, Step] = {}
        self._order = [node.name for node in self._before]
        self._position = {name: position for position, name in enumerate(self._order)}
        self._constants = constant_layers(self._before)
        self._options = Options(dialect=self._before.options.dialect)
        self._rule_cache = RuleCache()
        self._seen: dict[int, dict[Dim, tuple[int, int]]] = {}
        self._parts: dict[Dim, list[Whole]] = {}
        self._chosen: dict[str, int] = {}
        for name in self._order:
            self.steps[name] = self._step(name)
            if self.steps[name].is_stuck:
                self._revise(name)
            self._note_formulas(self.steps[name].site)

    def _revise(self, stuck: str) -> None:
        """Try the other options of this layer and of the nearest before it."""
        for name in islice(self._choices_before(stuck), _MOST_REVISED):
            stretch = self._order[self._position[name] : self._position[stuck] + 1]
            steps, chosen = {each: self.steps[each] for each in stretch}, self._chosen.get(name, 0)
            for option in (n for n in range(steps[name].option_count) if n != chosen):
                self._chosen[name] = option
                if all(
                    self._retake(each, steps[each].is_stuck and each != stuck) for each in stretch
                ):
                    return
            self.steps.update(steps)
            self._chosen[name] = chosen

    def _retake(self, name: str, may_stick: bool) -> bool:
        self.steps[name] = step = self._step(name)
        return may_stick or not step.is_stuck

    def _choices_before(self, stuck: str) -> Iterator[str]:
        ancestors, end = {stuck}, self._position[stuck]
        for name in reversed(self._order[max(end - _FARTHEST, 0) : end + 1]):
            if name in ancestors:
                ancestors.update(self._before.producers(name))
                if self.steps[name].option_count > 1:
                    yield name

    def _step(self, name: str) -> Step:
        if self.progress:
            self.progress(len(self.steps), len(self._order))
        node, before = self._before[name].without_shapes(), self._before.sites[name]
        if isinstance(node.layer, Input) and node.layer.shape is not None:
            node = replace(node, layer=node.layer.resized(self.change.formulas[name]), data=None)
        sources = [self.steps[s.layer] for s in node.sources() if s.layer in self.steps]
        known = _merged([step.known for step in sources])
        site = self._infer(node, [])
        feeding = [step.site for step in sources]
        options = options_at(
            Place(self.change, site, before, feeding, known, self._seen, self._parts, self._resize)
        )
        option = options[min(self._chosen.get(name, 0), len(options) - 1)]
        step = Step(site, known, len(options))
        if option.node is not node:
            step.added = [*option.added]
            step.site = self._infer(option.node, step.added)
        if option.obstacle:
            if found := guard(self._before, step.site, self.change, option.obstacle, option.held):
                self._insert(step, *found)
            else:
                step.unguarded = option.obstacle, option.held
        while (sizes := self._refused(step.site)) and self._stretch(step, sizes):
            pass
        has_faults = bool(step.site.errors) and not before.errors
        step.is_stuck = (
            has_faults
            or bool(option.obstacle)
            or bool(self._refused(step.site))
            or self._repeats_batch(step.site)
        )
        # Some other size would pass by accident, most often a 1 that broadcasts.
        if lax := [c for c in step.site.conditions if len(c) > 1 and self.change.probe(c)]:
            step.unguarded = fixed_inputs(step.site), frozenset().union(*map(names_in, lax))
        step.known = self._with_products(step, option)
        return step

    def _infer(self, node: Node, added: list[Node]) -> Site:
        """`added` are new layers that feed this one."""
        new = {each.name: self._infer(each, added[:n]) for n, each in enumerate(added)}

        def fact(source: Handle) -> Fact:
            site = new.get(source.layer) or getattr(self.steps.get(source.layer), "site", None)
            return (
                site.facts[source.index]
                if site and source.index < len(site.facts)
                else NOTHING_KNOWN
            )

        given = {slot: fact(source) for slot, source in node.inputs.items() if source}
        return infer(node, given, self._options, rule_cache=self._rule_cache)

    def _insert(self, step: Step, slot: str, *nodes: Node) -> None:
        step.added += nodes
        node = step.site.node
        fed = replace(node, inputs={**node.inputs, slot: Handle(nodes[-1].name)})
        step.site = self._infer(fed, step.added)

    def _stretch(self, step: Step, sizes: dict[str, int]) -> bool:
        if (found := stretch_at(step.site, sizes, self.change, self._constants)) is None:
            return False
        stem = f"{step.site.node.name}_{found.slot}"
        seed = Node(self._before.fresh_name(f"{stem}_seed"), Constant(), data=found.seed)
        layer = L.BroadcastTo(broadcast_to_shape=()).feed(
            {"broadcast_to_shape": found.sizes}, step.site
        )
        inputs, declared = {"input": Handle(seed.name)}, (found.seed.info.with_shape(None),)
        self._insert(
            step,
            found.slot,
            seed,
            Node(self._before.fresh_name(f"{stem}_stretched"), layer, inputs, declared),
        )
        return True

    def _refused(self, site: Site) -> dict[str, int] | None:
        return next(filter(None, map(self.change.probe, site.conditions)), None)

    def _repeats_batch(self, site: Site) -> bool:
        """A batch on two axes of one tensor was put on the wrong axis of another."""
        sizes = (size for fact in site.facts[:1] for size in fact.info.sizes or ())
        names: list[str] = [n for size in sizes if isinstance(size, Dim) for n in size.names]
        return any(names.count(batch) > 1 for batch in self.change.batches)

    def _with_products(self, step: Step, option: Option) -> dict[Dim, Factors]:
        sizes = next(iter(step.site.sizes), None) or []
        old = self.change.old
        each_axis = option.factors or [
            factors_in(size, step.known, old) if size.operation == "×" and size.dim else ()
            for size in sizes
        ]
        made = {
            size.dim: factors
            for size, factors in zip(sizes, each_axis, strict=False)
            if isinstance(size.dim, Dim) and len(factors) > 1
        }
        return step.known | made if made else step.known

    def _note_formulas(self, site: Site) -> None:
        for total in site.sizes[0] or () if isinstance(site.layer, L.Concat) else ():
            if isinstance(total.dim, Dim) and total.operation == "+":
                self._parts[total.dim] = [term.dim or 0 for term in total.terms()]
        for dims in (fact.info.sizes or () for fact in site.facts):
            for axis, size in enumerate(dims):
                if isinstance(size, Dim) and self.change.may_be_baked(size):
                    alike = self._seen.setdefault(self.change.old(size) or 0, {})
                    alike.setdefault(size, (len(dims), axis))


def _merged(tables: list[dict[Dim, Factors]]) -> dict[Dim, Factors]:
    """The first input has the last word. Most often they all share one table."""
    merged = tables[0] if tables else {}
    for table in tables[1:]:
        merged = merged if table is merged or table.keys() <= merged.keys() else table | merged
    return merged
