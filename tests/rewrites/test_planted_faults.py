"""200 seeded faults in the public models, one to three at a time."""

import random

import armviz as av
from tests.rewrites.planting import plant
from tests.support.models import PUBLIC, public_model

SIZES = {"yunet_dynamic.onnx": {"input": (1, 3, 320, 320)}}


def with_faults(model, faults):
    graph = model.clone()
    for fault in faults:
        fault.apply(graph)
    return graph


def blame(graph):
    """For each error, its layer and its cause path."""
    return [(error.layer, set(graph.cause(error).path)) for error in graph.validate().errors]


def test_each_fault_is_found_and_no_other():
    public_model("mnist.onnx")
    paths = sorted(p for p in PUBLIC.glob("*/*") if p.suffix in (".tflite", ".onnx", ".armnn"))
    models = [av.load(path, SIZES.get(path.name)) for path in paths]
    generator, planted, breaking = random.Random(5), 0, 0
    while planted < 200:
        model, faults = generator.choice(models), []
        for _ in range(min(generator.randint(1, 3), 200 - planted)):
            faults.append(plant(model, generator, spared={fault.layer for fault in faults}))
        planted += len(faults)
        together = with_faults(model, faults)
        errors, changed = blame(together), {fault.layer for fault in faults}
        assert all(path & changed for _, path in errors), faults

        for fault in faults:
            alone = blame(with_faults(model, [fault]))
            assert all(fault.layer in path for _, path in alone), fault
            breaking += bool(alone)
            # Another fault before the same layer may hide the sizes that would clash.
            others = together.snapshot().descendants(*changed - {fault.layer})
            if any(layer not in others for layer, _ in alone):
                assert any(fault.layer in path for _, path in errors), faults
    assert breaking > 120
