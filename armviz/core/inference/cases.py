"""Running a layer's rules on formulas: each open comparison both ways, to find its conditions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from armviz.core.dims.dim import Dim, Whole, maximum, minimum
from armviz.core.dims.domain import ANY_SIZES, Domain
from armviz.core.dims.inquiry import EndlessInquiryError, Inquiry
from armviz.core.dims.relations import Clause, clause_of
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.tensors.shapes import Dims

_MOST_CASES = 200
_MOST_MERGED = 3
_NEVER: Clause = frozenset()


class _Case(NamedTuple):
    """What the rules found, given these answers."""

    site: Site
    answers: Mapping[Clause, bool]

    def within(self, domain: Domain) -> Domain:
        """The part of a domain in which this is the case."""
        granted = [question for question, answer in self.answers.items() if answer]
        denied = [c for q, answer in self.answers.items() if not answer for c in _denials(q)]
        return domain.narrowed([*granted, *denied, *self.site.conditions])


def try_every_case(site: Site, run_rules: Callable[[Site], None]) -> None:
    """Give a site its conditions, and the sizes on which all cases without a fault agree."""
    domain = site.domain or ANY_SIZES
    cases: list[_Case] = []
    try:
        needed = _explore(site, run_rules, {}, cases)
    except EndlessInquiryError:
        _give_up(site, cases[0].site)
        return
    valid = [case for case in cases if not case.site.errors]
    if len(valid) > 1:
        valid = [case for case in valid if not case.within(domain).is_empty] or valid
    site.take_findings((valid or cases)[0].site)
    site.conditions = ()
    if valid and needed:
        site.conditions = tuple(domain.news_in(dict.fromkeys(needed)))
        site.domain = domain.narrowed(site.conditions)
    if len(valid) > 1 or site.conditions:
        site.skips_checks = any(case.site.skips_checks for case in valid)
        site.provisional |= any(case.site.provisional for case in valid)
        site.facts = tuple(_agreed(site, valid, index) for index in range(len(site.facts)))


def _explore(
    site: Site,
    run_rules: Callable[[Site], None],
    answers: Mapping[Clause, bool],
    cases: list[_Case],
) -> list[Clause]:
    """The conditions that apply given these answers. Each case that is tried joins `cases`."""
    trial = site.around(site.node)
    trial.diagnostics, trial.subgraphs = [*site.diagnostics], {}
    with Inquiry(site.domain or ANY_SIZES, answers, lambda: bool(trial.errors)) as inquiry:
        run_rules(trial)
    asked = inquiry.asked
    trial.skips_checks |= inquiry.read_values
    cases.append(_Case(trial, {**answers, **dict.fromkeys(asked, True)} if asked else answers))
    if inquiry.is_endless or len(cases) > _MOST_CASES:
        raise EndlessInquiryError
    needed = [_NEVER] if trial.errors else [*trial.conditions]
    while asked:
        question = asked.pop()
        otherwise = {**answers, **dict.fromkeys(asked, True), question: False}
        needed = _by_answer(question, needed, _explore(site, run_rules, otherwise, cases))
    return needed


def _give_up(site: Site, first: Site) -> None:
    """Keep only the types. The run checks the layer, on numbers."""
    site.sizes = [None] * len(first.facts)
    site.facts = tuple(Fact(fact.info.with_shape(None), fact.typed) for fact in first.facts)
    site.provisional = site.skips_checks = True


def _denials(question: Clause) -> list[Clause]:
    return [frozenset([relation.negation]) for relation in question]


def _by_answer(question: Clause, if_so: list[Clause], if_not: list[Clause]) -> list[Clause]:
    """One list of conditions, from those that apply with each answer to a question."""
    shared = [clause for clause in if_so if clause in if_not]
    only_so, only_not = ([c for c in each if c not in shared] for each in (if_so, if_not))
    denials = _denials(question)
    if _NEVER in shared:
        return [_NEVER]
    if _NEVER in only_not:
        return [question, *if_so]
    if _NEVER in only_so:
        return [*denials, *if_not]
    guarded = [c | denial for c in only_so for denial in denials] + [c | question for c in only_not]
    return [*shared, *filter(None, map(clause_of, guarded))]


def _agreed(site: Site, cases: list[_Case], index: int) -> Fact:
    """One output's fact, whichever is the case."""
    domain, fact = site.domain or ANY_SIZES, site.facts[index]
    shapes = [case.site.facts[index].info.sizes for case in cases]
    site.provisional |= len(set(shapes)) > 1
    ranked = [shape for shape in shapes if shape is not None and len(shape) == len(shapes[0] or ())]
    sizes: Dims = None
    if len(ranked) == len(shapes):
        sizes = tuple(_common_size(axis, cases, domain) for axis in zip(*ranked, strict=True))
    info = fact.info.with_shape(sizes)
    return replace(fact, info=info, domain=domain if info.has_formulas else None)


def _common_size(
    sizes: tuple[int | Dim | None, ...], cases: list[_Case], domain: Domain
) -> Whole | None:
    """A formula that equals each case's own size, where that is the case."""
    own = [domain.simplified(size) for size in sizes if size is not None]
    if len(own) < len(sizes):
        return None
    if len(set(own)) == 1:
        return own[0]
    parts = [(size, case.within(domain)) for size, case in zip(own, cases, strict=True)]
    for candidate in _candidates([*dict.fromkeys(own)]):
        if all(part.relate(candidate - size, "=") is True for size, part in parts):
            return domain.simplified(candidate)
    return None


def _candidates(sizes: list[Whole]) -> Iterator[Whole]:
    yield from sizes
    if len(sizes) <= _MOST_MERGED:
        yield from (reduce(extreme, sizes) for extreme in (maximum, minimum))
