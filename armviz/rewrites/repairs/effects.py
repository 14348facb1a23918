"""What trying a fix does to a network's faults, at the cost of the layers that it reaches."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from armviz.analysis.armnn import ARMNN_CODES
from armviz.analysis.armnn.changes import armnn_changes, armnn_diagnostics_at
from armviz.analysis.causes.lineage import reach_in
from armviz.analysis.size_faults import size_faults
from armviz.core.errors import ArmvizError
from armviz.core.execution.paths import LayerPath, network_at
from armviz.core.inference.counts import is_open
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.edits import Fix, SetFields
from armviz.core.ir.network import Network
from armviz.core.ir.trial import Trial

_FAR = 32
"""A trial that reaches more layers is kept, since the next fault may propose the same."""
_MOST_KEPT = 8


class Effect:
    """Errors count as problems, and so do the warnings that have the `code` of the fault."""

    def __init__(self, network: Network, trial: Trial, fault: Diagnostic) -> None:
        if fault.layer in trial:  # Among many faults, a fix that spreads harm is not followed far.
            near = trial.infer_near(fault.layer, reach_in(network))
            if any(_is_worse(network, site) for site in near):
                trial.infer_no_further()
        self.trial, self.reached = trial, trial.reached() | {fault.layer}
        before, after = (_problems(x, fault.code, self.reached) for x in (network, trial))
        if fault.code in ARMNN_CODES:
            was, now = armnn_changes(network, trial)
            before, after = before + was, after + now
        self._counts = Counter(found.identity for found in after)
        self._counts.subtract(found.identity for found in before)
        self.growth = len(after) - len(before)
        self.left: dict[str, list[Diagnostic]] = defaultdict(list)
        self.new: dict[str, list[Diagnostic]] = {}
        """Like `left`, by the outermost layer."""
        for found in after:
            self.left[found.layer].append(found)
            if self._counts[found.identity] > 0:
                self.new.setdefault(found.layer, []).append(found)
        self._first_new = min(map(trial.position, self.new), default=0)

    def removes(self, network: Network, fault: Diagnostic) -> bool:
        """A new fault upstream, of the layer or of a holder around it, would only hide it."""
        if self._counts[fault.identity] >= 0:
            return False
        paths = (fault.path[:end] for end in range(1, len(fault.path) + 1, 2))
        return not (self.new and any(self._follows_new_fault(network, x) for x in paths))

    def _follows_new_fault(self, network: Network, path: LayerPath) -> bool:
        inner, depth = network_at(self.trial, path), len(path) - 1
        nested = (x.path for x in self.new.get(path[0], ()) if x.path[:depth] == path[:-1])
        faulty = {each[depth] for each in nested} if depth else self.new
        known = inner if path[-1] in inner else network_at(network, path)
        waiting, seen = known.producers(path[-1]), set()
        while waiting:
            if (name := waiting.pop()) in faulty:
                return True
            if name in seen or name not in inner:
                continue
            seen.add(name)
            if depth or self.trial.position(name) >= self._first_new:
                waiting += inner.producers(name)
        return False


def effect_of(network: Network, fix: Fix, fault: Diagnostic) -> Effect | None:
    """None if the fix does not apply, or fails at the faulty layer itself."""
    is_plain = all(isinstance(edit, SetFields) for edit in fix.edits)  # A repr leaves data out.
    key, kept = is_plain and (fault.code, repr(fix.edits)), network.memo.get(effect_of, {})
    effect: Effect | None = kept.get(key)
    trial = effect.trial if effect else _tried(network, fix)
    if trial is None or (fault.layer in trial and _fails(network, trial, fault)):
        return None
    effect = effect or Effect(network, trial, fault)
    if key and len(effect.reached) > _FAR:
        others = [pair for pair in kept.items() if pair[0] != key]
        network.memo[effect_of] = dict([(key, effect), *others][:_MOST_KEPT])
    return effect


def _tried(network: Network, fix: Fix) -> Trial | None:
    try:
        fix.apply(trial := Trial(network))
    except ArmvizError:
        return None
    return trial


def _fails(network: Network, trial: Trial, fault: Diagnostic) -> bool:
    """The layers after the fault need no inference to tell."""
    sites = network.site(fault.layer), trial.site(fault.layer)
    was, now = ([x.identity for x in site.diagnostics].count(fault.identity) for site in sites)
    before, after = ({x.slot: open_sizes([x.fact]) for x in site.inputs} for site in sites)
    return 0 < was <= now or any(count and before.get(x) == 0 for x, count in after.items())


def _is_worse(network: Network, site: Site) -> bool:
    old = network.sites.get(site.node.name)
    return not {x.identity for x in site.errors} <= {
        x.identity for x in (old.errors if old else ())
    }


def open_sizes(facts: Iterable[Fact]) -> int:
    """Where a size is left to the run, no rule can fault it. But nor is it mended."""
    shapes = (fact.info.sizes for fact in facts)
    return sum(1 if sizes is None else sum(map(is_open, sizes)) for sizes in shapes)


def is_present(network: Network, fault: Diagnostic) -> bool:
    found = _problems(network, fault.code, [fault.layer])
    if fault.code in ARMNN_CODES:
        found += armnn_diagnostics_at(network, [fault.layer])
    return any(each.identity == fault.identity for each in found)


def _problems(network: Network, code: Code, layers: Collection[str]) -> list[Diagnostic]:
    """Those of these layers; and of any, for a check that looks at the whole network."""
    found = [x for x in network.diagnostics(layers) if x.innermost.is_error or x.code is code]
    if code is Code.NO_SIZE_WORKS:
        found += (each for each in size_faults(network.clone()) if each.is_error)
    return found
