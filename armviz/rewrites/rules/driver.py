"""Applying rules until none applies."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache

from armviz.core.ir.draft import Draft
from armviz.core.ir.network import Network
from armviz.rewrites.rules.report import Rewrite
from armviz.rewrites.rules.rule import Rule


def apply_rules(
    network: Network, rules: Sequence[Rule], spared: Container[str] = ()
) -> tuple[Network, list[Rewrite]]:
    """A rewritten copy, and what was done. At each layer, the first rule that applies wins.
    None is tried on a `spared` layer, or on one that nothing feeds.

    Producers come first, and after a rewrite only its neighbours are tried again. So the time
    grows with the layers plus the rewrites. No rule may undo another's work.
    """
    draft, done = Draft(network), []
    worklist = _Worklist(draft)
    rules_for: Callable[[type], list[Rule]] = cache(
        lambda kind: [rule for rule in rules if issubclass(kind, rule.layers)]
    )
    for name in worklist:
        for rule in () if name in spared else rules_for(type(draft[name].layer)):
            if fix := rule.fix(draft, name):
                draft.touched.clear()
                fix.apply(draft)
                done.append(_account(draft, rule, name, fix.title))
                worklist.extend(_neighbours(draft))
                break
    return draft.clone(), done


def _account(draft: Draft, rule: Rule, name: str, text: str) -> Rewrite:
    removed = tuple(each for each in draft.touched if each not in draft)
    changed = tuple(
        each for each, is_edited in draft.touched.items() if is_edited and each in draft
    )
    return Rewrite(rule.name, rule.exactness, (name,), text, removed, changed)


def _neighbours(draft: Draft) -> Iterator[str]:
    """The layers where the last edits may have made a rule apply."""
    for name in filter(draft.__contains__, draft.touched):
        yield name
        consumers = draft.consumers(name)
        if len(consumers) == 1 or draft.touched[name]:
            yield from consumers


class _Worklist:
    """The layers to try, earliest first."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._heap: list[tuple[int, str]] = []
        self._waiting: set[str] = set()
        self.extend(node.name for node in draft)

    def extend(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._waiting and self._draft[name].inputs:
                self._waiting.add(name)
                heapq.heappush(self._heap, (self._draft.position(name), name))

    def __iter__(self) -> Iterator[str]:
        while self._heap:
            _, name = heapq.heappop(self._heap)
            self._waiting.remove(name)
            if name in self._draft:
                yield name
