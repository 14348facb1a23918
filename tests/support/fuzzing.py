"""Damaged copies of valid models, and absurd formulas.

Whatever is done with one must give a result or an ArmvizError, and nothing else.
"""

import contextlib
import io
import json
import random
import struct
import tempfile
import zipfile
import zlib
from base64 import b64decode, b64encode
from functools import cache, partial
from pathlib import Path

import onnx
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from armviz.core.errors import WorkloadBugError
from armviz.core.execution.run import Run
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from armviz.rewrites.auto_repair import repaired
from tests.support.models import CASES, PUBLIC
from tests.support.onnx_backend import cases
from tests.support.tflite_models import Model

FORMATS = ("tflite", "onnx", "armnn", "armviz")
KINDS = (*FORMATS, "formula")
SUFFIXES = [f".{kind}" for kind in FORMATS]

_NUMBERS = (0, 1, 2, 3, 4, 7, -1, -2, -5, 33, 255, 10**5, 10**9, 2**31 - 1, -(2**31))
_JSON = (*_NUMBERS, 2**70, 0.5, float("nan"), None, True, "", "x", [], [[]], [-1], {}, [None])
_TERMS = (*"nnnmmk", 0, 1, 2, 3, 8, 10**5, 2**31, 2**64)
_WORDS = ("", "?", "x", "in", "min", "“a b”", "“”", "名", "1e9", ".5", "n.m", "(", "\0", "²")
_FORMS = (
    *(f"({{}} {sign} {{}})" for sign in ("+", "+", "-", "*", "*", "//", "%")),
    *("min({}, {})", "max({}, {})", "⌈{}/{}⌉", "floor({}/{})", "-{}", "{}·{}", "{}**{}"),
)
_MEMORY_BUDGET = 20_000_000


@cache
def originals(kind):
    """Small valid files of one format."""
    paths = [*sorted(CASES.parent.glob(f"*cases/*.{kind}")), *sorted(PUBLIC.glob(f"*/*.{kind}"))]
    files = [path.read_bytes() for path in paths if path.stat().st_size < 100_000]
    if kind == "onnx":
        files += [c.model.SerializeToString() for c in cases() if len(c.model.graph.node) < 4]
    elif kind == "armnn":
        with zipfile.ZipFile(
            CASES.parent / "formats" / "armnn" / "armnn_serialized.zip"
        ) as archive:
            files += [archive.read(n) for n in archive.namelist() if n.endswith(".armnn")]
    elif kind == "armviz":
        files = [_saved(data) for data in (*originals("tflite")[:20], *originals("armnn")[::3])]
        files += map(_saved, (*originals("onnx")[:20], *originals("onnx")[20::40]))
    return files


def _saved(data):
    with tempfile.TemporaryDirectory() as folder:
        av.load(data).save(path := Path(folder, "model.armviz"))
        return path.read_bytes()


def mutant(kind, seed):
    """Half have damaged bytes; half stay well-formed but say something absurd."""
    rng = random.Random(f"{kind} {seed}")
    data = rng.choice(originals(kind))
    rewrite = _REWRITES.get(kind) if seed % 2 else None
    return (rewrite or _damaged)(data, rng)


def exercise(kind, seed, *, writes=True):
    """Returns "refused", "faulty" or "valid". Anything raised is a bug."""
    rng = random.Random(seed)
    try:
        graph = _with_formulas(rng) if kind == "formula" else av.load(mutant(kind, seed))
    except av.ArmvizError:
        return "refused"
    return exercise_graph(graph, rng, writes=writes)


def exercise_graph(graph, rng, *, writes=True):
    with _small_budget():
        is_valid = _check_and_run(graph)
        for suffix in SUFFIXES if writes else ():
            _save(graph, suffix)
        for rewrite in _REWRITINGS if writes else ():
            with _refusal_allowed():
                _check_and_run(result := rewrite(graph, rng))
                _save(result, rng.choice(SUFFIXES))
    return "valid" if is_valid else "faulty"


def _check_and_run(graph):
    report = graph.validate()
    assert not (bugs := [d.message for d in report if d.code == av.Code.LAYER_BUG]), bugs[0]
    repr(graph)
    run = Run(graph.snapshot(), use_samples=True)
    for name in graph.outputs:
        with _refusal_allowed():
            run.outputs[name]
    return report.ok


def _save(graph, suffix):
    """What is written must open again, and be valid unless the user insisted."""
    is_valid, data = graph.validate().ok, None
    with _refusal_allowed():
        data = to_bytes(graph.snapshot(), suffix, validate, force=not is_valid)
    if data and (is_valid or suffix == ".armviz"):
        errors = av.load(data).validate().errors
        assert not (is_valid and errors), f"saved as {suffix}: {errors[0].text}"


@contextlib.contextmanager
def _refusal_allowed():
    try:
        yield
    except WorkloadBugError:
        raise
    except av.ArmvizError:
        pass


def _cut(graph, rng):
    names = [layer.name for layer in graph] or ["none"]
    return av.cut(graph, *(rng.choice([None, [rng.choice(names)]]) for _ in range(2)))


def _resize(graph, rng):
    shapes = {name: [*(info.sizes or ())] for name, info in graph.inputs.items()}
    for shape in filter(None, shapes.values()):
        shape[rng.randrange(len(shape))] = rng.choice((1, 2, 5, 16, "n", _formula(rng, 2)))
    return av.resize_inputs(graph, shapes)


def _fix(graph, rng):
    check = partial(validate, target=rng.choice((None, "armnn")))
    return av.Graph.of(repaired(graph.snapshot(), check)[0])


_REWRITINGS = (
    lambda graph, rng: av.simplify(graph),
    lambda graph, rng: av.port(graph, "armnn"),
    _cut,
    _resize,
    _fix,
)


def _formula(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(_WORDS) if rng.random() < 0.1 else str(rng.choice(_TERMS))
    return rng.choice(_FORMS).format(_formula(rng, depth - 1), _formula(rng, depth - 1))


def _with_formulas(rng):
    """A valid model whose user has typed formulas for its sizes, and perhaps numbers for those."""
    graph = av.load(rng.choice(originals(rng.choice(FORMATS[:3]))))
    for name, info in graph.inputs.items():
        sizes = [_formula(rng, 3) if rng.random() < 0.4 else size for size in info.shape or ()]
        typed = " x ".join(str("?" if size is None else size) for size in sizes)
        graph.edit(name, shape=rng.choice((sizes, typed)))
    for condition in graph.conditions():
        str(condition), condition.holds(dict.fromkeys(graph.sizes, 4))
    graph.set_sizes({name: rng.choice(_NUMBERS) for name in graph.sizes if rng.random() < 0.5})
    return graph


@contextlib.contextmanager
def _small_budget():
    before = av.set_memory_budget(_MEMORY_BUDGET)
    try:
        yield
    finally:
        av.set_memory_budget(before)


def _damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        # A FlatBuffer keeps its tables at either end, and its weights in between.
        at = rng.randrange(-min(len(data), 6000), min(len(data), 2000)) % len(data)
        match rng.randrange(12):
            case 0:
                del data[max(at, 1) :]
            case 1:
                data[at:at] = rng.randbytes(rng.choice((1, 4)))
            case 2 | 3 | 4:
                data[at] ^= 1 << rng.randrange(8)
            case 5 | 6:
                data[at] = rng.randrange(256)
            case _:
                data[at & ~3 : (at & ~3) + 4] = struct.pack("<i", rng.choice(_NUMBERS))
    return bytes(data)


def _rewritten_tflite(data, rng):
    model = Model()
    model.root = schema.ModelT.InitFromPackedBuf(data)
    graph = model.root.subgraphs[0]
    for _ in range(rng.choice((1, 2, 3))):
        op, tensor = rng.choice(graph.operators), rng.choice(graph.tensors)
        match rng.randrange(6):
            case 0 | 1:
                code = model.root.operatorCodes[op.opcodeIndex]
                code.builtinCode, code.deprecatedBuiltinCode = rng.randrange(162), 0
                op.builtinOptions, op.builtinOptionsType = None, 0
                op.inputs = op.inputs[: rng.randrange(1, 5)]
            case 2:
                op.inputs = [rng.randrange(-1, len(graph.tensors)) for _ in range(rng.randrange(5))]
            case 3:
                tensor.type = rng.randrange(20)
            case 4:
                tensor.shape = [rng.choice(_NUMBERS) for _ in range(rng.randrange(6))]
            case _:
                fields = vars(op.builtinOptions) if op.builtinOptions else {}
                if names := [name for name, value in fields.items() if type(value) is int]:
                    fields[rng.choice(names)] = rng.choice(_NUMBERS[:10])
    return model.to_bytes()


def _rewritten_onnx(data, rng):
    model = onnx.load_from_string(data)
    graph = model.graph
    del graph.value_info[:]
    for output in graph.output:
        output.ClearField("type")
    for _ in range(rng.choice((1, 2))):
        node = rng.choice(graph.node)
        tensor = rng.choice([*graph.input, *graph.output]).type.tensor_type
        match rng.randrange(8):
            case 0:
                model.opset_import[0].version = rng.randrange(30)
            case 1:
                names = ["", *(each.name for each in graph.input), *node.output]
                node.input[:] = rng.choices(names, k=rng.randrange(5))
            case 2:
                tensor.elem_type = rng.randrange(18)
            case 3:
                del tensor.shape.dim[rng.randrange(4) :]
            case 4 | 5:
                dims = tensor.shape.dim
                (rng.choice(dims) if dims else dims.add()).dim_value = rng.choice(_NUMBERS)
            case _:
                _rewrite_attribute(node, rng)
    return model.SerializeToString()


def _rewrite_attribute(node, rng):
    if node.attribute:
        attribute = rng.choice(node.attribute)
        attribute.i = attribute.f = rng.choice(_NUMBERS)
        count = len(attribute.ints) + rng.choice((0, 0, 0, 1, -1))
        attribute.ints[:] = rng.choices(_NUMBERS, k=count)


def _rewritten_armviz(data, rng):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = next(name for name in members if name.endswith(".json"))
    if rng.random() < 0.15:
        name = rng.choice(list(members))
        members[name] = _damaged(members[name] or b" ", rng)
    else:
        document = json.loads(members[name])
        holder, key = rng.choice(places := [*_places(document)])
        encoded = [(h, k) for h, k in places if k in ("header", "data") and type(h[k]) is str]
        if rng.random() < 0.2:
            del holder[key]
        elif encoded and rng.random() < 0.4:
            holder, key = rng.choice(encoded)
            holder[key] = b64encode(_damaged_record(b64decode(holder[key]), rng)).decode()
        else:
            holder[key] = rng.choice(_JSON)
        members[name] = json.dumps(document)
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return written.getvalue()


def _damaged_record(data, rng):
    """A TFLite header is a line of text and then a compressed file."""
    mark, _, rest = data.partition(b"\n")
    if mark.startswith(b"armviz"):
        return mark + b"\n" + zlib.compress(_damaged(zlib.decompress(rest), rng))
    return _damaged(data or b" ", rng)


def _places(holder):
    keys = holder if isinstance(holder, dict) else range(min(len(holder), 8))
    for key in keys:
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


_REWRITES = {"tflite": _rewritten_tflite, "onnx": _rewritten_onnx, "armviz": _rewritten_armviz}
