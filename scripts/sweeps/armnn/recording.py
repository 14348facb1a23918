"""Records the real Arm NN's verdicts for the tests, which run where it is not installed.

    python -m scripts.sweeps.armnn.recording

The models are stored too, since a change to a generator makes other ones from the same seed.
"""

import base64
import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, cast

from scripts.sweeps.armnn import onnx, tflite
from scripts.sweeps.cases import Sweep
from scripts.sweeps.harness import Result, run_sweep

RECORDED = Path(__file__).parents[3] / "tests/analysis/armnn/recorded.jsonl.xz"
_SEED = 7
_MODELS = {tflite: 3000, onnx: 1000}


class Recorded(NamedTuple):
    label: str
    verdict: str
    model: bytes


def read_recorded() -> Iterator[Recorded]:
    for line in lzma.decompress(RECORDED.read_bytes()).splitlines():
        label, verdict, model = json.loads(line)
        yield Recorded(label, verdict, base64.b64decode(model))


def _kind(result: Result) -> tuple[str, ...]:
    rule = result.detail.partition("]")[0]
    return result.case.operator, result.runtime.kind, rule


def main() -> None:
    """Of the models on which armviz agrees, keeps one for each operator, verdict and rule."""
    lines = []
    for sweep, count in _MODELS.items():
        results = run_sweep(cast(Sweep, sweep), _SEED, range(count))
        for result in {_kind(each): each for each in results if not each.is_failure}.values():
            label, model = f"{result.case.operator} {result.label}", result.case.model
            lines.append(json.dumps([label, result.runtime.kind, base64.b64encode(model).decode()]))
    RECORDED.write_bytes(lzma.compress("\n".join(lines).encode()))
    print(f"Recorded {len(lines)} models in {RECORDED}")


if __name__ == "__main__":
    main()
