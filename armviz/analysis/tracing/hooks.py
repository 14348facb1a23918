"""Calling a layer's tracing hooks, which may be half written in a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager

from armviz.core.errors import ArmvizError, WorkloadBugError
from armviz.core.inference.site import Site


@contextmanager
def blaming(site: Site, hook: str) -> Iterator[None]:
    """Name the hook if calling it, or using what it gives, raises."""
    try:
        yield
    except ArmvizError:
        raise
    except Exception as error:
        text = f"{site.node.name}: tracing with {site.layer.kind}.{hook} raised {error!r}."
        raise WorkloadBugError(text) from error
