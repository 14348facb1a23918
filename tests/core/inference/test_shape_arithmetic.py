"""Random programs of the arithmetic that exporters do on shapes, against ONNX Runtime's values."""

from random import Random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.helper import make_node

import armviz as av
from armviz.core.dims.quotient import Quotient
from armviz.core.dims.relations import Truth, satisfied
from tests.support.drafts import scaled
from tests.support.onnx_models import model_of, value
from tests.support.sizes.formulas import grid

INT, FLOAT = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT
SETTINGS = grid("ab", [1, 2, 3, 7, 10, 30])


class Program:
    """Each step makes an int64 tensor from earlier ones: a single number, or one along `a`."""

    def __init__(self, random):
        self.random, self.nodes, self.constants = random, [], {}
        shape = self.node("Shape", "x")
        self.numbers = [self.node("Gather", shape, self.constant(axis)) for axis in (0, 1)]
        self.rows = [self.node("Range", self.constant(0), self.numbers[0], self.constant(1))]

    def node(self, operator, *inputs, **attributes):
        self.nodes.append(make_node(operator, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, number, dtype=np.int64):
        self.constants[name := f"c{len(self.constants)}"] = np.array(number, dtype)
        return name

    def grow(self):
        random = self.random
        pool = random.choice([self.numbers, self.numbers, self.rows])
        other = random.choice([*pool, *self.numbers, self.constant(random.randint(-3, 9))])
        step = random.choice([self.binary, self.binary, self.divided, self.scaled, self.chosen])
        pool.append(step(random.choice(pool), other))

    def binary(self, x, y):
        operator = self.random.choice(["Add", "Sub", "Mul", "Min", "Max", "Neg", "Abs"])
        return self.node(operator, *([x] if operator in ("Neg", "Abs") else [x, y]))

    def divided(self, x, y):
        divisor = self.random.choice([self.constant(n) for n in (2, 3, -4)] + self.numbers[:2])
        return self.node(self.random.choice(["Div", "Mod"]), x, divisor)

    def scaled(self, x, y):
        real = self.node("Cast", x, to=FLOAT)
        for _ in range(self.random.randint(1, 2)):
            factor = self.constant(self.random.choice([0.5, 1.5, 3, 0.1, 0.7, 1 / 3, -2]), "f4")
            real = self.node(self.random.choice(["Mul", "Mul", "Div", "Add"]), real, factor)
        rounded = self.node(self.random.choice(["Floor", "Ceil", "Round", "Identity"]), real)
        return self.node("Cast", rounded, to=INT)

    def chosen(self, x, y):
        tests = ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]
        first, second = (self.node(self.random.choice(tests), x, n) for n in (y, self.constant(4)))
        both = self.node(self.random.choice(["And", "Or"]), first, self.node("Not", second))
        return self.node("Where", self.random.choice([first, both]), x, y)

    def model(self):
        outputs = [node.output[0] for node in self.nodes]
        return model_of(self.nodes, [value("x", np.float32, ["a", "b"])], outputs, self.constants)


def agrees(entry, sizes, real):
    if isinstance(entry, Truth):
        return satisfied(entry.clause, sizes) == real
    if isinstance(entry, Quotient):
        entry, real = entry.rounded_down(), np.floor(real)
    return entry is None or real == (entry.evaluate(sizes) if isinstance(entry, av.Dim) else entry)


def test_known_values_and_corners_are_those_of_a_run():
    random, formulas = Random(1), 0
    for _ in range(scaled(12)):
        program = Program(random)
        for _ in range(6):
            program.grow()
        model = program.model()
        network = av.load(model).snapshot()
        assert network.diagnostics() == []
        facts = [network.site(handle.layer).facts[0] for handle in network.outputs.values()]
        formulas += sum(fact.value is not None and fact.value.dtype == object for fact in facts)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        for sizes in SETTINGS:
            results = session.run(None, {"x": np.ones((sizes["a"], sizes["b"]), np.float32)})
            for name, fact, real in zip(network.outputs, facts, results, strict=True):
                known = fact.value if fact.corners is None else fact.corners
                real = real if fact.corners is None or not real.ndim else real[[0, -1]]
                pairs = () if known is None else zip(known.flat, real.flat, strict=True)
                for entry, number in pairs:
                    assert agrees(entry, sizes, number), (name, sizes, onnx.printer.to_text(model))
    assert formulas > scaled(60)


@pytest.mark.parametrize(
    "step",
    [
        av.layers.Tile(multiples=(2, 3)),
        av.layers.Transpose(),
        av.layers.BroadcastTo(broadcast_to_shape=(4, 1, 1), two_way=True),
        av.layers.Reshape(target_shape=(-1,)),
        av.layers.Cast(to="Signed64"),
    ],
    ids=lambda step: step.kind,
)
def test_positions_must_stay_in_their_table_however_they_are_moved(step):
    g = av.Graph(dialect="ONNX")
    length = g.add(av.layers.Shape(), g.input("x", av.TensorInfo(("seq",))))
    positions = g.add(av.layers.Range(), np.int32(0), length, np.int32(1))
    moved = g.add(step, g.add(av.layers.ExpandDims(), positions))
    g.add(av.layers.Gather(), np.zeros((32, 4), np.float32), moved)
    assert [str(each) for each in g.conditions()] == ["seq is at most 32"]
