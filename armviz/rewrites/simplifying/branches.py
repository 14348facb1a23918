"""Replacing an If whose condition is settled by the branch that it takes."""

from armviz import layers as L
from armviz.core.ir.boundary import is_port
from armviz.core.layer.node import Handle, Node
from armviz.rewrites.rules import Exactness, Match, rule


@rule(L.If, exactness=Exactness.Exact)
def inline_branch(at: Match) -> str | None:
    if (condition := at.held(at.x)) is None:
        return None
    field = "then_branch" if condition.array.item() else "else_branch"
    branch = getattr(at.layer, field)
    inner = [node for node in branch.network if node.name not in branch.inputs]
    if any(is_port(node) or isinstance(node.layer, L.StandIn) for node in inner):
        return None
    arguments = (x.source for x in at.site.data_inputs)
    given = dict(zip(map(Handle, branch.inputs), arguments, strict=True))
    names: dict[str, str] = {}

    def outside(source: Handle) -> Handle:
        return given.get(source) or Handle(names[source.layer], source.index)

    for node in inner:
        inputs = {slot: outside(source) for slot, source in node.inputs.items() if source}
        copy = Node(node.name, node.layer, inputs, node.without_shapes().declared, data=node.data)
        names[node.name] = at.adopt(copy).layer
    results = [at.add(L.Identity(), outside(x)) for x in branch.outputs]  # Each may be an output.
    pairs = zip(results, at.site.outputs, strict=True)
    if not all(at.info(result).same_encoding(info) for result, info in pairs):
        return None
    at.replace_with(*results)
    return f"Replace this If by its {field}, which it always takes"
