"""Where a layer stood in the program that made its model: its modules, functions or name scopes."""

from armviz.core.layer.node import Origin


def scope_of(name: str, origin: Origin | None) -> tuple[str, ...]:
    """The enclosing scopes, outermost first: `("encoder", "layer.0", "attention")`.

    Where the file does not state them, they are read from the layer's name, or from its tensor's.
    """
    if origin is None:
        return _scope_in(name)
    return origin.scope or _scope_in(name) or _scope_in(next(iter(origin.tensors), ""))


def _scope_in(name: str) -> tuple[str, ...]:
    own = name.partition(";")[0]  # TFLite appends the names of the operators that it fused.
    return tuple(filter(None, own.split("/")[:-1]))
