"""Edit the public models' inputs, and judge each cause and first fix.

    python -m scripts.sweeps.input_edits --edits 600 --seed 1

Each failure is printed with its case, as SEED:NUMBER, which `--replay` shows in full.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import armviz as av
from armviz.core.errors import RunError
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.names import short_name
from armviz.core.tensors.dtypes import Array
from tests.support.models import PUBLIC, PUBLIC_NAMES

Random = np.random.Generator
Fields = dict[str, Any]

TARGET = 0.95
"""The part of first fixes that must leave a valid model, with its trained layers untouched."""
_SHAPES = {"yunet_dynamic.onnx": {"input": (1, 3, 320, 320)}}
_PLAIN = ("Float32", "Float16", "Float64", "Signed32", "Signed64", "Unsigned8", "Boolean")
_QUANTIZED = ("QAsymmU8", "QAsymmS8", "QSymmS16")
_MOST_DRAWS = 20
_TOLERANCE = 1e-3


# Edits. Each gives an input's new fields, or nothing if it does not suit that input.


def _batch(info: av.TensorInfo, random: Random) -> Fields:
    first, *rest = info.shape or ()
    return {"shape": ((first or 1) * int(random.integers(2, 5)), *rest)}


def _one_size(info: av.TensorInfo, random: Random) -> Fields:
    shape = [size or 1 for size in info.shape or ()]
    axis = random.integers(len(shape))
    shape[axis] = _other_size(shape[axis], random)
    return {"shape": tuple(shape)}


def _picture(info: av.TensorInfo, random: Random) -> Fields:
    shape = [size or 1 for size in info.shape or ()]
    if len(shape) != 4:
        return {}
    new = {size: _other_size(size, random) for size in shape if size > 4}
    return {"shape": tuple(new.get(size, size) for size in shape)}


def _other_size(size: int, random: Random) -> int:
    others = size + 1, size - 1, size + 7, size + 32, size - 32, size // 2, size * 3 // 2, 2 * size
    return int(random.choice([other for other in others if other > 0 and other != size]))


def _layout(info: av.TensorInfo, random: Random) -> Fields:
    shape = info.shape or ()
    others = [(1, *shape), shape[1:]]
    if len(shape) == 4:
        others += [tuple(shape[axis] for axis in order) for order in ((0, 3, 1, 2), (0, 2, 3, 1))]
    return {"shape": others[random.integers(len(others))]}


def _type(info: av.TensorInfo, random: Random) -> Fields:
    dtype = str(random.choice([*_PLAIN, *_QUANTIZED, *_QUANTIZED]))
    with_scale = dtype in _QUANTIZED and random.random() < 0.5
    return {"dtype": dtype} | (
        {"scale": random.uniform(0.01, 1), "offset": 0} if with_scale else {}
    )


def _scale(info: av.TensorInfo, random: Random) -> Fields:
    if not info.is_quantized:
        return {}
    factor, shift = random.choice([0.1, 0.5, 1.3, 2, 10]), random.choice([0, 0, -3, 20])
    return {"scale": np.multiply(info.scale, factor), "offset": np.add(info.offset, shift)}


_EDITS: dict[str, Callable[[av.TensorInfo, Random], Fields]] = {
    "batch": _batch,
    "size": _one_size,
    "picture": _picture,
    "layout": _layout,
    "type": _type,
    "scale": _scale,
}


@dataclass(frozen=True)
class Result:
    label: str
    kind: str
    names_edit: bool
    """The cause of each error has the input on its path, and starts with it."""
    fix: str
    is_repaired: bool
    keeps_meaning: bool | None
    """None where no run of the original model can tell."""
    details: list[str]

    @property
    def is_failure(self) -> bool:
        return not (self.names_edit and self.is_repaired) or self.keeps_meaning is False


@cache
def _model(name: str) -> av.Graph:
    return av.load(PUBLIC / Path(name).suffix[1:] / name, _SHAPES.get(name))


def run_sweep(
    seed: int, numbers: Iterable[int], models: Sequence[str] = PUBLIC_NAMES
) -> Iterator[Result]:
    """The models take turns. Edits are drawn until one breaks the model."""
    for number in numbers:
        random, model = np.random.default_rng([seed, number]), models[number % len(models)]
        original = _model(model)
        for _ in range(_MOST_DRAWS):
            name, kind = (str(random.choice([*each])) for each in (original.inputs, _EDITS))
            fields, edited = _EDITS[kind](original.inputs[name], random), original.clone()
            edited.edit(name, **fields)
            if not edited.validate().ok:
                label = f"{seed}:{number} {model}, {name}: {fields}"
                yield _judged(label, kind, original, edited, name, random)
                break


def _judged(
    label: str, kind: str, original: av.Graph, edited: av.Graph, name: str, random: Random
) -> Result:
    errors = edited.validate().errors
    causes, mention = [*map(edited.cause, errors)], f"input {short_name(edited.snapshot(), name)}"
    names_edit = all(name in cause.path and mention in cause.sentences[0] for cause in causes)
    chosen = int(random.integers(len(errors)))
    fixes, fixed = errors[chosen].fixes, edited.clone()
    details = [errors[chosen].message, *causes[chosen].sentences, *map(repr, fixes)]
    if fixes:
        fixed.apply(fixes[0])
    is_repaired = fixed.validate().ok and _trained_layers(original) <= _trained_layers(fixed)
    meaning = _keeps_meaning(original, fixed, random) if is_repaired else None
    verb = fixes[0].title.split()[0] if fixes else "None"
    return Result(label, kind, names_edit, verb, is_repaired, meaning, details)


def _trained_layers(graph: av.Graph) -> set[object]:
    """The layers that read weights or other real data, each with its settings and that data."""
    network, found = graph.snapshot(), set[object]()
    constants = constant_layers(network)
    for name in network.sites.keys() - constants:
        site, behind = network.sites[name], constants.intersection(network.producers(name))
        data = (network[each].data for each in network.in_order(network.ancestors(*behind)))
        held = [id(each.array) for each in data if each and _is_real(each.info)]
        shapes = [x.fact.info.shape for x in site.inputs if x.slot == "weights"]
        settings = [each for each in vars(site.node.layer).items() if each[0] != "output_shape"]
        if held or shapes:
            found.add((name, *settings, *held, *shapes))
    return found


def _is_real(info: av.TensorInfo) -> bool:
    return (info.is_quantized or info.dtype.numpy.kind == "f") and (info.size or 0) > 4


# Meaning: the original model is run on the same real values, an entry of the batch at a time.


def _keeps_meaning(original: av.Graph, fixed: av.Graph, random: Random) -> bool | None:
    data, entries = {}, {}
    for name, old in original.inputs.items():
        data[name], stored = _sample(old, fixed.inputs[name], random)
        entries[name] = _entries(stored, old.shape or ())
    if not all(entries.values()):
        return None
    count = max(map(len, entries.values()))
    runs = [original.run({k: v[n % len(v)] for k, v in entries.items()}) for n in range(count)]
    try:
        expected = {name: [run.real(x) for run in runs] for name, x in original.outputs.items()}
    except RunError:  # The model has an operator that armviz does not compute.
        return None
    run = fixed.run(data)
    rounds = any(info.is_quantized for layer in original for info in layer.outputs)
    return all(_matches(run.real(x), expected[name], rounds) for name, x in fixed.outputs.items())


def _sample(old: av.TensorInfo, new: av.TensorInfo, random: Random) -> tuple[Array, Array]:
    """The same values in the new encoding and the old. None lies halfway between two steps."""
    shape = [size or 1 for size in new.shape or ()]
    spread = 128 * np.max(old.scale) if old.is_quantized else 4
    given = _stored(random.uniform(-spread, spread, shape), new)
    if old.is_quantized:
        is_tie = np.abs(_real(given, new) / old.scale % 1 - 0.5) < 0.01
        given[is_tie] = _stored(np.zeros(()), new)
    return given, _stored(_real(given, new), old)


def _stored(real: Array, info: av.TensorInfo) -> Array:
    kind = info.dtype.numpy
    if kind.kind not in "iu":
        return real.astype(kind)
    steps = np.round(real / info.scale) + info.offset if info.is_quantized else np.trunc(real)
    return np.asarray(np.clip(steps, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind))


def _real(stored: Array, info: av.TensorInfo) -> Array:
    return np.asarray((stored.astype(np.float64) - info.offset) * np.float32(info.scale))


def _entries(data: Array, shape: tuple[Any, ...]) -> list[Array]:
    """The data as the original takes it. Empty if it is of another picture size or length."""
    if data.ndim != len(shape):
        return [data.reshape(shape)]
    if data.shape[1:] == shape[1:] and not len(data) % shape[0]:
        return np.split(data, len(data) // shape[0])
    moved = (np.moveaxis(data, *move) for move in ((1, -1), (-1, 1)) if data.ndim > 3)
    return [each for each in moved if each.shape == shape][:1]


def _matches(actual: Array, parts: list[Array], rounds: bool) -> bool:
    """The parts must stand side by side on the first axis that has grown.

    A batch sums in another order. In a quantized model, a value that then rounds the other way can
    move all the later ones, so there a result need only be much nearer its own entry than the next.
    """
    if actual.ndim != parts[0].ndim:
        return False
    axis = next((a for a, size in enumerate(parts[0].shape) if actual.shape[a] != size), None)
    if axis is None:
        return all(np.allclose(actual, part, 1e-6, 0, equal_nan=True) for part in parts)
    expected = np.concatenate(parts, axis).astype(np.float64)
    if actual.shape != expected.shape:
        return False
    spread = np.linalg.norm(expected - np.roll(expected, parts[0].shape[axis], axis))
    slack = _TOLERANCE * np.linalg.norm(expected) + rounds * spread / 2
    return bool(np.linalg.norm(actual - expected) <= slack)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=640)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", metavar="SEED:NUMBER")
    arguments = parser.parse_args()
    seed, numbers = arguments.seed, range(arguments.edits)
    if arguments.replay:
        seed, number = map(int, arguments.replay.split(":"))
        numbers = range(number, number + 1)
    results = []
    for result in run_sweep(seed, numbers):
        results.append(result)
        if result.is_failure or arguments.replay:
            verdict = result.names_edit, result.is_repaired, result.keeps_meaning
            print(result.label, "named, repaired, same meaning:", verdict, flush=True)
            print(*(f"    {line}" for line in result.details), sep="\n")
    for kind in _EDITS:
        fixes = Counter(result.fix for result in results if result.kind == kind)
        print(f"First fixes of {fixes.total()} {kind} edits: {dict(fixes.most_common())}")
    named, repaired = sum(r.names_edit for r in results), sum(r.is_repaired for r in results)
    meanings = Counter(result.keeps_meaning for result in results)
    print(f"Of {len(results)} edits, the cause names {named} and the first fix repairs {repaired}.")
    print(f"By value, {meanings[True]} keep the model's meaning and {meanings[False]} do not.")
    return int(named < len(results) or repaired < TARGET * len(results) or meanings[False] > 0)


if __name__ == "__main__":
    sys.exit(main())
