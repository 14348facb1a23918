"""Running a layer's rules on formulas: each open comparison both ways, to find its conditions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce

from armviz.core.dims.dim import Dim
from armviz.core.dims.domain import ANY_SIZES, Domain
from armviz.core.dims.inquiry import Inquiry, conducting
from armviz.core.dims.relations import Clause, clause_of
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.tensors.shapes import Dims, agreement

_MOST_CASES = 200
_NEVER: Clause = frozenset()


class _TooManyCasesError(Exception):
    pass


def try_every_case(site: Site, run_rules: Callable[[Site], None]) -> None:
    """Give a site its conditions, and the sizes on which all cases without a fault agree."""
    domain, trials = site.domain or ANY_SIZES, list[Site]()

    def conditions(answers: Mapping[Clause, bool]) -> list[Clause]:
        if len(trials) == _MOST_CASES:
            raise _TooManyCasesError
        trial = site.around(site.node)
        trial.diagnostics, trial.subgraphs = [*site.diagnostics], {}
        trials.append(trial)
        with conducting(Inquiry(domain, answers, lambda: bool(trial.errors))) as inquiry:
            run_rules(trial)
        needed, asked = [_NEVER] if trial.errors else [], inquiry.asked
        while asked:
            question = asked.pop()
            denied = conditions({**answers, **dict.fromkeys(asked, True), question: False})
            needed = _by_answer(question, needed, denied)
        return needed

    try:
        needed = conditions({})
    except _TooManyCasesError:
        vars(site).update(vars(trials[0]), provisional=True)
        site.facts = tuple(_with_sizes(fact, None, domain) for fact in site.facts)
        return
    valid = [trial for trial in trials if not trial.errors]
    vars(site).update(vars((valid or trials)[0]))
    if valid and (needed or site.conditions):
        site.conditions = tuple(domain.news_in(dict.fromkeys([*needed, *site.conditions])))
        site.domain = domain.narrowed(site.conditions)
    if valid and (len(valid) > 1 or site.domain is not ANY_SIZES):
        site.facts = tuple(
            _agreed(site, each) for each in zip(*(t.facts for t in valid), strict=True)
        )


def _by_answer(question: Clause, if_so: list[Clause], if_not: list[Clause]) -> list[Clause]:
    """One list of conditions, from those that apply with each answer to a question."""
    shared = [clause for clause in if_so if clause in if_not]
    only_so, only_not = ([c for c in each if c not in shared] for each in (if_so, if_not))
    denials = [frozenset([relation.negation]) for relation in question]
    if _NEVER in only_not:
        return [question, *if_so]
    if _NEVER in only_so:
        return [*denials, *if_not]
    guarded = [c | denial for c in only_so for denial in denials] + [c | question for c in only_not]
    return [*shared, *filter(None, map(clause_of, guarded))]


def _agreed(site: Site, facts: tuple[Fact, ...]) -> Fact:
    domain = site.domain or ANY_SIZES
    sizes: Dims = reduce(agreement, (_simplified(fact.info.sizes, domain) for fact in facts))
    site.provisional |= any(fact.info.sizes != facts[0].info.sizes for fact in facts)
    return _with_sizes(facts[0], sizes, domain)


def _simplified(sizes: Dims, domain: Domain) -> Dims:
    return sizes and tuple(domain.simplified(n) if isinstance(n, Dim) else n for n in sizes)


def _with_sizes(fact: Fact, sizes: Dims, domain: Domain) -> Fact:
    info = fact.info.with_shape(sizes)
    return replace(fact, info=info, domain=domain if info.has_formulas else None)
