"""The scopes that an ONNX file states: PyTorch's module paths, and calls of functions."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from armviz.core.ir.scopes import scope_of
from armviz.core.layer.node import Origin
from armviz.formats.onnx.protos import text


def module_path(node: Any) -> tuple[str, ...]:
    """The dynamo exporter lists each module in full, then the node: `['', 'a', 'a.b', 'add']`."""
    for entry in node.metadata_props[:]:
        if entry.key == "pkg.torch.onnx.name_scopes":
            return _modules(text(entry.value).rpartition(",")[0])
    return ()


@lru_cache(maxsize=256)
def _modules(listed: str) -> tuple[str, ...]:
    modules = ["", *filter(None, re.findall(r"'([^']*)'", listed))]
    return tuple(inner.removeprefix(f"{outer}.") for outer, inner in pairwise(modules))


def scope_inside(call: Any, origin: Origin) -> tuple[str, ...]:
    """Of the nodes in the body of the function that a node calls."""
    name = text(call.name or call.op_type)
    return *scope_of(name, origin), name.rpartition("/")[2]
