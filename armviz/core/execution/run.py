"""Lazy evaluation: only the ancestors of what is asked for, and only those not yet computed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.cache import CACHE, CacheEntry
from armviz.core.errors import NotFoundError, NotRunError, UsageError, naming
from armviz.core.execution.feeding import feed
from armviz.core.execution.plan import Planner, find_uncached
from armviz.core.execution.step import (
    Results,
    Step,
    check_runnable,
    check_unblocked,
    entry_of,
    with_data,
)
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.inference.workload import run_afresh, run_workload
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import output_named
from armviz.core.ir.state import final_state
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import counted, suggestion

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many layers are done, and of how many, before each one. It may raise to stop the run."""

Key: TypeAlias = str | Handle | tuple[str | Handle, ...]
"""A layer's name, the handle of an output, or the path to either in a subgraph."""


class Call(NamedTuple):
    """One call of the subgraph in a layer's field."""

    field: str
    run: "Run"


@runtime_checkable
class _Caller(Protocol):
    def subgraph_fields(self) -> list[str]: ...
    def execute(self, site: Site, *inputs: Any) -> Iterator[Call]: ...


class Run:
    """The values of a graph as it stood when the run began. Each is computed when first read."""

    def __init__(
        self,
        network: Network,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        state: Mapping[str, ArrayLike] | None = None,
        progress: Progress | None = None,
        use_samples: bool = False,
    ) -> None:
        """With `use_samples`, an input that has no data gets a sample instead of raising."""
        self._given_state = dict(state or {})
        self.network, self._planner = (
            feed(network, inputs or {}, self._given_state)
            if inputs or state
            else (network.clone(), Planner())
        )
        self._progress, self._use_samples = progress, use_samples
        self._last_inside: dict[str, tuple[str, int, Run]] = {}

    def __getitem__(self, key: Key) -> Array:
        """The stored values of a handle, or of a layer's first output."""
        run, handle = self.locate(key)
        return run._evaluate(handle.layer)[handle.layer][handle.index]

    def __contains__(self, key: Any) -> bool:
        if isinstance(key, tuple):
            with suppress(NotFoundError, NotRunError, UsageError):
                return bool(self.locate(key))
        return isinstance(key, str | Handle) and getattr(key, "layer", key) in self.network

    def __iter__(self) -> Iterator[str]:
        """The layers' names, producers first."""
        return (node.name for node in self.network)

    def tensor(self, key: Key) -> Tensor:
        run, handle = self.locate(key)
        array = run[handle]
        return Tensor(run.network.info(handle).with_shape(array.shape), array)

    def real(self, key: Key) -> Array:
        """The real values that the stored ones stand for."""
        info, stored = self.tensor(key)
        return decode(stored, info)

    @property
    def outputs(self) -> Mapping[str, Array]:
        return _Outputs(self)

    @property
    def state(self) -> dict[str, Array]:
        """What the call leaves in each variable, to pass to the next run."""
        final = final_state(self.network)
        self.compute(handle.layer for handle in final.values())
        untouched = {name: np.asarray(data) for name, data in self._given_state.items()}
        return untouched | {variable: self[handle] for variable, handle in final.items()}

    def compute(self, names: Iterable[str]) -> None:
        """Compute these layers in one pass, ahead of reading them."""
        self._evaluate(*(self.network[name].name for name in names))

    @np.errstate(all="ignore")
    def recompute(self, name: str, given: Mapping[Handle, Array]) -> tuple[Array, ...]:
        """A layer's stored outputs if some tensors held other values. They are not cached."""
        site = self.network.site(name)
        check_runnable(site, name)
        inputs: dict[str, Any] = {}
        for source in site.node.sources():
            stored = given[source] if source in given else self[source]
            inputs.setdefault(source.layer, {})[source.index] = stored
            entry_of(self.network, source.layer)
        step = Step(self.network, site)
        step.run = partial(run_afresh, site)  # Not with the cached real values of weights.
        return step.compute(inputs)

    def pending(self, names: Iterable[str]) -> list[str]:
        """The layers that reading these would have to compute, in order."""
        return find_uncached(self.network, names, self._use_samples)[1]

    def handle(self, key: str | Handle) -> Handle:
        """The tensor that a name or a handle stands for, if the graph has it."""
        if not isinstance(key, str | Handle):
            raise UsageError(f"A run is indexed by a layer's name or a handle, not by {key!r}.")
        handle = Handle(key) if isinstance(key, str) else key
        if not 0 <= handle.index < len(self.network.site(handle.layer).facts):
            raise NotFoundError(f"{handle.layer} has no output {handle.index}.")
        return handle

    def locate(self, key: Key) -> tuple["Run", Handle]:
        """The run that has a tensor, in the first round of each loop on its path."""
        if not isinstance(key, tuple):
            return self, self.handle(key)
        run, path = self, self.own_path(key)
        for holder, field in zip(path[:-1:2], path[1::2], strict=True):
            run = run.inside(holder, field)
        return run, run.handle(path[-1])

    def own_path(self, path: tuple[Any, ...], *, is_prefix: bool = False) -> tuple[Any, ...]:
        """Without the signature's name, if it starts with one."""
        if len(path) % 2 != is_prefix:
            return path
        if (signature := self.network.signature) is None or not path:
            raise UsageError(f"A path goes layer, field, layer and so on, but is {path!r}.")
        if path[0] != signature.name:
            raise NotRunError(f"This is a run of the signature {signature.name}, not {path[0]}.")
        return path[1:]

    def inside(self, holder: str, field: str, round: int = 0) -> "Run":
        """The values in a layer's subgraph. Those of a loop are for one round, counted from 0."""
        if not isinstance(round, int | np.integer) or round < 0:
            raise UsageError(f"Rounds are counted from 0, so there is no round {round!r}.")
        if (last := self._last_inside.get(holder)) and last[:2] == (field, round):
            return last[2]
        if field not in (fields := self._caller(holder).subgraph_fields()):
            raise NotFoundError(f"{holder} has no subgraph {field!r}. {suggestion(field, fields)}")
        count = 0
        for count, run in enumerate(self._calls(holder, field), 1):
            if count > round:
                self._last_inside[holder] = field, round, run
                return run
        if count:
            ran = f"its {field} runs {counted(count, 'time')}"
            raise NotRunError(f"{holder}: {ran}, so there is no round {round}, counting from 0.")
        raise NotRunError(f"{holder}: with this data, its {field} does not run.")

    def rounds(self, holder: str) -> int:
        """How often a loop's body runs. A layer that only picks a branch has one round."""
        is_loop = "body" in self._caller(holder).subgraph_fields()
        return sum(1 for _ in self._calls(holder, "body")) if is_loop else 1

    def _caller(self, name: str) -> _Caller:
        if not isinstance(layer := self.network.site(name).layer, _Caller):
            raise NotFoundError(f"{name} is a {layer.kind}, which has no subgraph.")
        return layer

    def _calls(self, holder: str, field: str) -> Iterator["Run"]:
        """A fault inside stops only the layers after it, and later rounds."""
        site = self.network.site(holder)
        if not all(found.nested for found in site.errors):
            check_unblocked(site, holder)
        self.compute(self.network.producers(holder))
        inputs = [x and x.source and self[x.source] for x in site.operands.values()]
        with naming(holder), np.errstate(all="ignore"):
            for done, call in enumerate(self._caller(holder).execute(site, *inputs)):
                if progress := self._progress:
                    progress(done, done + 1)
                call.run._progress = progress
                if call.field == field:
                    yield call.run

    def unwatched(self) -> Self:
        """This run, which from now on tells no one of its progress."""
        self._progress = None
        return self

    def settled_site(self, name: str) -> Site:
        """A layer's site with every size known. Values are computed only if they decide one."""
        site = self.network.site(name)
        check_unblocked(site, name)
        operands = site.inputs_and_feeds
        waits = site.provisional and not all(x.is_data for x in operands)
        if not waits and all(is_known(x.fact.info.shape) for x in operands):
            return site
        return with_data(site, {x.slot: self[x.source] for x in operands if x.source})

    def __repr__(self) -> str:
        return f"<Run with outputs {list(self.network.outputs)}>"

    @np.errstate(all="ignore")  # NaN and infinity are values to show, not warnings.
    def _evaluate(self, *targets: str) -> Results:
        results, steps = self._planner.steps(self.network, targets, self._use_samples)
        cached, progress, from_samples = self.network.cached, self._progress, False
        for done, step in enumerate(steps):
            if progress:
                progress(done, len(steps))
            if self._use_samples:
                values, from_samples = self._compute_or_sample(step, results)
            else:
                values = step.compute(results)
            if (entry := cached.get(step.name)) is None:
                entry = cached.setdefault(step.name, CacheEntry(step.is_constant))
            entry.from_samples = from_samples  # Before the values, or they might pass as real.
            results[step.name] = values
            if step.is_kept:
                entry.values = values
                if (data := step.site.node.data) is None or values[0] is not data.array:
                    for array in values:
                        CACHE.charge(entry, array.nbytes)
            for name in step.last_uses:  # Let go early, or eviction could free nothing.
                del results[name]
        return results

    def _compute_or_sample(self, step: Step, results: Results) -> tuple[tuple[Array, ...], bool]:
        """The values, and whether they rest on made-up data."""
        node = step.site.node
        if isinstance(node.layer, Input) and not node.layer.has_data(node.data):
            sampled = replace(node, layer=node.layer.with_sample(node.name))
            return run_workload(infer(sampled, {}, step.site.options), {}), True
        cached = self.network.cached
        return step.compute(results), any(cached[x.layer].from_samples for x in node.sources())


class _Outputs(Mapping[str, Array]):
    """A run's outputs by name. Lazy, so that a fault before one does not hide the others."""

    def __init__(self, run: Run) -> None:
        self._run, self._handles = run, run.network.outputs

    def __getitem__(self, name: str) -> Array:
        if (name := output_named(self._run.network, name)) not in self._handles:
            hint = suggestion(str(name), self._handles)
            raise NotFoundError(f"The graph has no output {name!r}. {hint}")
        return self._run[self._handles[name]]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and output_named(self._run.network, name) in self._handles

    def __iter__(self) -> Iterator[str]:
        return iter(self._handles)

    def __len__(self) -> int:
        return len(self._handles)

    def __repr__(self) -> str:
        info = self._run.network.info
        return "{" + ", ".join(f"{k!r}: <{info(h)}>" for k, h in self._handles.items()) + "}"
