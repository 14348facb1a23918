"""Changes to a valid model, as a converter or a hand edit might make them.

Each says what it did, or returns None if the model has nothing of that kind to change.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scripts.sweeps.tflite.generator import draw_specimen
from scripts.sweeps.tflite.seeds import KINDS, Draw
from scripts.sweeps.tflite.specimen import Specimen, Tensor

_ENUM_SIZES = {
    "padding": 2,
    "mode": 2,
    "fusedActivationFunction": 6,
    "weightsFormat": 2,
    "kernelType": 2,
}


def _any_tensor(
    d: Draw, model: Specimen, test: Callable[[Tensor], object] = bool
) -> tuple[Tensor, str] | tuple[None, None]:
    named = [pair for pair in model.named_tensors().items() if test(pair[0])]
    return d.pick(*named) if named else (None, None)


def _is_given(tensor: Tensor) -> bool:
    return tensor.role not in ("output", "inner")


def _is_dense(tensor: Tensor) -> bool:
    return _is_given(tensor) and "sparsity" not in tensor.fields


def _option(d: Draw, model: Specimen) -> str | None:
    fields = getattr(model.options, "__dict__", model.options)
    if not fields:
        return None
    name = d.pick(*(name for name in fields if name != "quantSpec"))
    old = fields[name]
    if name in _ENUM_SIZES:
        fields[name] = (old + d.whole(1, _ENUM_SIZES[name] - 1)) % _ENUM_SIZES[name]
    elif name.endswith("Type"):
        fields[name] = d.pick(0, 2, 4, 7, 9)
    elif isinstance(old, bool):
        fields[name] = not old
    elif isinstance(old, str) or old is None:
        return None
    elif isinstance(old, list):
        fields[name] = d.pick([*old, d.whole(-2, 3)], old[1:], old * 2, [n + 1 for n in old])
    else:
        fields[name] = d.pick(0, -1, old + 1, old - 1, old * 2, old + 5)
    return f"{name} became {fields[name]}"


def _no_options(d: Draw, model: Specimen) -> str | None:
    had_options, model.options = model.options is not None, None
    return "its options were dropped" if had_options else None


def _one_type(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, lambda t: not t.fields)
    kind = d.pick(*KINDS, "float32", "int32", "int64")
    new = d.tensor(tensor.array.shape, kind=kind, positive=True)
    keeps_values = tensor.array.dtype.kind in "iu" and not tensor.scales
    tensor.array = tensor.array.astype(new.array.dtype) if keeps_values else new.array
    tensor.scales, tensor.zero_points = new.scales, new.zero_points
    return f"{name} became {kind}"


def _all_types(d: Draw, model: Specimen) -> str | None:
    kind = d.pick(*KINDS)
    vars(model).update(vars(draw_specimen(model.operator, d.rng, kind)))
    return f"its data became {kind}"


def _reshaped(tensor: Tensor, shape: list[int]) -> None:
    tensor.array = np.resize(tensor.array, shape) if shape else np.resize(tensor.array, 1)[0, ...]


def _size(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, lambda t: _is_dense(t) and t.array.ndim)
    if tensor is None:
        return None
    shape, axis = list(tensor.array.shape), d.axis(tensor.array.ndim)
    shape[axis] = d.pick(shape[axis] + 1, shape[axis] * 2, max(shape[axis] - 1, 1), 1)
    _reshaped(tensor, shape)
    return f"{name} became {shape}"


def _rank(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, _is_dense)
    if tensor is None:
        return None
    old = list(tensor.array.shape)
    shape = d.pick([1, *old], [*old, 1], old[1:], old[:-1], [tensor.array.size], [2, *old], [])
    _reshaped(tensor, shape)
    return f"{name} became {shape}"


def _high_rank(d: Draw, model: Specimen) -> str | None:
    rank = d.whole(5, 9)
    vars(model).update(vars(draw_specimen(model.operator, d.rng, rank=rank)))
    return f"its data has {rank} axes"


def _value(d: Draw, model: Specimen) -> str | None:
    def holds_settings(t: Tensor) -> bool:
        is_plain = t.array.dtype.kind in "if" and not t.scales
        return t.role == "constant" and is_plain and 0 < t.array.size <= 12

    tensor, name = _any_tensor(d, model, holds_settings)
    if tensor is None:
        return None
    at = d.whole(0, tensor.array.size - 1)
    old = tensor.array.flat[at]
    tensor.array.flat[at] = d.pick(0, -1, -3, old + 1, old - 1, old + 7)
    return f"entry {at} of {name} became {tensor.array.flat[at]}"


def _input_count(d: Draw, model: Specimen) -> str | None:
    if d.flag():
        model.inputs.pop()
        return "it lost its last input"
    last = d.pick(*filter(None, model.inputs[-1:] or model.inputs), model.inputs[0])
    model.inputs.append(replace(last))
    return "it has one more input"


def _output_count(d: Draw, model: Specimen) -> str | None:
    if not model.outputs:
        return None
    if len(model.outputs) > 1 and d.flag():
        model.outputs.pop()
        return "it lost its last output"
    model.outputs.append(replace(model.outputs[-1]))
    return "it has one more output"


def _scale(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, lambda t: t.scales)
    if tensor is None:
        return None
    if d.flag(0.15):
        tensor.scales, tensor.zero_points = [], []
        return f"{name} lost its quantization"
    factor = d.pick(2, 0.5, 60, 1 / 12, 1.01, 1000, 0, -1)
    tensor.scales = [scale * factor for scale in tensor.scales]
    return f"the scale of {name} grew {factor:g} times"


def _zero_point(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, lambda t: t.scales)
    if tensor is None:
        return None
    shift = d.pick(1, -1, 5, -20, 300)
    tensor.zero_points = [zero + shift for zero in tensor.zero_points]
    return f"the zero point of {name} moved by {shift}"


def _per_channel(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, lambda t: t.scales and t.array.ndim)
    if tensor is None:
        return None
    tensor.axis = d.whole(0, tensor.array.ndim - 1)
    count = tensor.array.shape[tensor.axis] + d.pick(0, 0, 0, 1)
    tensor.scales = (tensor.scales[0] * np.linspace(1, 0.5, count)).tolist()
    tensor.zero_points = tensor.zero_points[:1] * count
    return f"{name} has {count} scales on axis {tensor.axis}"


def _wiring(d: Draw, model: Specimen) -> str | None:
    inputs = model.inputs
    first, second = (d.whole(0, len(inputs) - 1) for _ in range(2))
    match d.pick("swap", "swap", "repeat", "omit", "dangle", "loop"):
        case "swap" if first != second:
            inputs[first], inputs[second] = inputs[second], inputs[first]
            return f"inputs {first} and {second} changed places"
        case "repeat" if first != second:
            inputs[first] = inputs[second]
            return f"input {first} is also input {second}"
        case "omit" if inputs[first]:
            inputs[first] = None
            return f"input {first} is omitted"
        case "dangle" if inputs[first]:
            inputs[first].role = "inner"
            return f"nothing gives input {first}"
        case "loop" if model.outputs:
            inputs[first] = model.outputs[0]
            return f"input {first} is its own output"
    return None


def _role(d: Draw, model: Specimen) -> str | None:
    tensor, name = _any_tensor(d, model, _is_given)
    if tensor is None:
        return None
    tensor.role = "input" if tensor.role == "constant" else "constant"
    return f"{name} became {tensor.role}"


def _version(d: Draw, model: Specimen) -> str | None:
    model.version = d.pick(model.version + 1, model.version - 1, 4, 9, 20, 99)
    return f"its version became {model.version}"


CHANGES: dict[str, tuple[Callable[[Draw, Specimen], str | None], float]] = {
    "none": (lambda d, model: "unchanged", 1),
    "option": (_option, 5),
    "no options": (_no_options, 0.5),
    "type": (_one_type, 3),
    "all types": (_all_types, 3),
    "size": (_size, 2),
    "rank": (_rank, 2),
    "high rank": (_high_rank, 1),
    "value": (_value, 3),
    "inputs": (_input_count, 1),
    "outputs": (_output_count, 0.5),
    "scale": (_scale, 3),
    "zero point": (_zero_point, 3),
    "per channel": (_per_channel, 1),
    "wiring": (_wiring, 2),
    "constness": (_role, 1),
    "version": (_version, 0.5),
}
"""By name, each kind of change and how often it is tried."""


def change(model: Specimen, rng: np.random.Generator) -> tuple[str, str]:
    """Change the model in one way. Returns the kind of change, and what it was."""
    weights = np.array([weight for _, weight in CHANGES.values()])
    while True:
        name = str(rng.choice(list(CHANGES), p=weights / weights.sum()))
        if about := CHANGES[name][0](Draw(rng, model.operator, "float32"), model):
            return name, about
