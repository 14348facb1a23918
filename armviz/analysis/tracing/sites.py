"""Sites with every size known."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from armviz.core.dtypes import Array
from armviz.core.errors import BlockedError
from armviz.core.execution import Run
from armviz.core.inference import infer
from armviz.core.shapes import is_known
from armviz.core.site import Fact, Site


def settled_site(run: Run, name: str) -> Site:
    """A layer's site as its workload sees it. Values are computed only if they decide a size."""
    site = run.network.site(name)
    if errors := site.errors:
        raise BlockedError(f"{name} cannot be traced because of this fault: {errors[0].message}")
    operands = [*site.inputs, *site.feeds.values()]
    waits = site.provisional and not all(x.is_data for x in operands)
    if not waits and all(is_known(x.fact.info.shape) for x in operands):
        return site
    run.compute([name])
    stored = {x.slot: (x.fact.info, run[x.source]) for x in operands if x.source}
    given = {slot: Fact(info.with_shape(v.shape), value=v) for slot, (info, v) in stored.items()}
    declared = tuple(info and info.with_shape(None) for info in site.node.declared)
    return infer(replace(site.node, declared=declared, claim=None), given, site.options, fold=False)


def results_of(site: Site, inputs: Iterable[Array | None]) -> tuple[Array, ...]:
    """What the workload gives for one array a slot, with no decoding, encoding or checks."""
    result = site.layer.compute(site, *inputs)
    return tuple(map(np.asarray, result if isinstance(result, list | tuple) else [result]))
