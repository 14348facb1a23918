"""What a fault starts from: an edited input, a named size that breaks a condition, a field."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from armviz.analysis.causes.derivations import Aspect, Derivation, Property, edited_fields, site_of
from armviz.analysis.causes.input_edits import InputEdit, Root, input_edits, root_of
from armviz.analysis.causes.named_sizes import Breach, breaches, pinned_sizes, pinning
from armviz.analysis.causes.narration import encoding, name_of, spelled
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import listing

SIZE_CODES = (Code.BAKED_SIZE, Code.NO_SIZE_WORKS)
_MOST_TOLD = 3


@dataclass
class Roots:
    properties: list[Property] = field(default_factory=list)
    paths: list[LayerPath] = field(default_factory=list)
    """Of the layers that the sentences name."""
    settings: list[tuple[LayerPath, str]] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)


def roots_of(
    network: Network, diagnostic: Diagnostic, steps: Mapping[Property, Derivation]
) -> Roots:
    """`steps` are the lineage of what clashes."""
    roots = Roots()
    edits = _edits_behind(network, diagnostic, steps)
    for edit in (edit for edit in edits if edit.root is not Root.NAMED_SIZES):
        roots.properties += edit.properties
        roots.paths.append((edit.name,))
        roots.settings += [((edit.name,), name) for name in edit.undoing]
        roots.sentences.append(_change(network, edit))
    edited = {prop: old for prop, step in steps.items() if (old := edited_fields(network, step))}
    changes = (text for each in edited.items() for text in _field_changes(network, *each))
    roots.sentences += dict.fromkeys(changes)
    for breach in _breaches_behind(network, diagnostic, edits, steps):
        roots.properties += _axes_with(network, breach.names)
        roots.paths += breach.paths
        roots.sentences.append(breach.sentence)
    del roots.sentences[_MOST_TOLD:]
    roots.properties = roots.properties or [*edited]
    return roots


def _edits_behind(
    network: Network, diagnostic: Diagnostic, steps: Mapping[Property, Derivation]
) -> list[InputEdit]:
    """Those that the lineage meets. A rule may lose the trail, and then undoing them tells."""
    by_root = input_edits(network)
    edits = [edit for own in by_root.values() for edit in own]
    if diagnostic.code is Code.CHANGED_BATCH:
        return by_root.get(Root.SHAPE, [])
    if met := [edit for edit in edits if any(prop in steps for prop in edit.properties)]:
        return met
    if (root := root_of(network, diagnostic)) is None:
        return []
    upstream = network.ancestors(diagnostic.layer)
    return [edit for edit in by_root[root] if edit.name in upstream]


def _breaches_behind(
    network: Network,
    diagnostic: Diagnostic,
    edits: list[InputEdit],
    steps: Mapping[Property, Derivation],
) -> list[Breach]:
    if diagnostic.code is Code.BAKED_SIZE:
        return [pinning(network, name) for name in baked_names(network, diagnostic)]
    names = {
        str(name)
        for edit in edits
        if edit.root is Root.NAMED_SIZES
        for formula in edit.after.formulas.values()
        for name in formula.names
    }
    found = [each for each in breaches(network) if names.intersection(each.names)] if names else []
    met = [each for each in found if any(p in steps for p in _axes_with(network, each.names))]
    return met or found


def baked_names(network: Network, warning: Diagnostic) -> list[str]:
    """The sizes that the warning's layer holds to one value."""
    place = (warning.layer, *warning.inner)
    return [name for name, pin in pinned_sizes(network).items() if pin.condition.path == place]


def _axes_with(network: Network, names: tuple[str, ...]) -> Iterator[Property]:
    for name, layer in inputs_of(network).items():
        for axis, formula in layer.formulas.items():
            if not formula.names.isdisjoint(names):
                yield Property(name, 0, Aspect.SIZE, axis)


def _change(network: Network, edit: InputEdit) -> str:
    old, new = (described(layer, edit.root) for layer in (edit.as_it_was(network), edit.after))
    return f"The input {short_name(network, edit.name)} was changed from {old} to {new}."


def _field_changes(network: Network, prop: Property, old: Mapping[str, object]) -> Iterator[str]:
    name, layer = name_of(network, prop._replace(output=0)), site_of(network, prop).node.layer
    for each, value in old.items():
        yield f"{name}.{each} was changed from {spelled(value)} to {spelled(getattr(layer, each))}."


def described(layer: Input, root: Root) -> str:
    """The side of an input that this kind of edit changes."""
    if root is not Root.ENCODING:
        return format_shape(layer.sizes)
    try:
        return encoding(layer.info)
    except UsageError:  # The fields do not fit each other.
        parts = (f"{name} {spelled(getattr(layer, name))}" for name in ("scale", "offset"))
        return f"{layer.dtype} with {listing(parts)}"
