"""What the formulas and conditions say at some named sizes. It is far quicker than inference."""

from collections.abc import Iterable, Mapping

from armviz.analysis.conditions.merging import Condition, needs_of
from armviz.core.dims.dim import Atom, Dim, substituted
from armviz.core.dims.domain import Domain
from armviz.core.dims.relations import Clause, names_in, with_sizes
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import outputs_of, sizes_of
from armviz.core.tensors.shapes import Dims, numbers_of
from armviz.core.tensors.tensor import TensorInfo

NamedSizes = Mapping[str, int | None]


def shapes_at(shapes: Iterable[Dims], domain: Domain | None, sizes: NamedSizes) -> tuple[Dims, ...]:
    """A formula is true only within its layer's domain. Outside that, its size is unknown."""
    values = _values(sizes)

    def evaluated(shape: Dims) -> Dims:
        return shape and tuple(substituted(n, values) if isinstance(n, Dim) else n for n in shape)

    return tuple(map(evaluated if _is_within(domain, sizes) else numbers_of, shapes))


def outputs_with_formulas(network: Network, name: str) -> list[TensorInfo]:
    """As `outputs_of`, but with no formula that the sizes which are set have made untrue."""
    domain = network.unsized().site(name).domain
    is_true = domain is None or _is_within(domain, sizes_of(network))
    return outputs_of(network, name) if is_true else network.site(name).outputs


def failing_layer(network: Network, condition: Condition, sizes: NamedSizes) -> str:
    """The layer that these sizes fail. A merged condition speaks for several, and names one."""
    if condition.holds(sizes) is not False:
        return condition.layer
    own = ((c, path) for c, path in needs_of(network).items() if names_in(c) == {*condition.names})
    return next((path[0] for clause, path in own if _is_broken(clause, sizes)), condition.layer)


def _is_within(domain: Domain | None, sizes: NamedSizes) -> bool:
    return domain is None or not any(_is_broken(clause, sizes) for clause in domain.clauses)


def _is_broken(clause: Clause, sizes: NamedSizes) -> bool:
    return with_sizes(clause, _values(sizes)) == frozenset()


def _values(sizes: NamedSizes) -> dict[Atom, int]:
    """Formulas take each name to be at least 1, so they keep the name of a size that is 0."""
    return {Atom(name): size for name, size in sizes.items() if size}
