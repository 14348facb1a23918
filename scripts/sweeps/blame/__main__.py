"""Spoil one scale of a quantized model, ×60 or ÷12, and see which layer av.compare blames.

Each float .onnx model is quantized in several forms by ONNX Runtime. A .tflite model is taken as
it is. FLOAT=QUANTIZED names a published pair. The exit code is 1 if under 95% of the spoilt scales
are blamed on their layers, or a sound model is not cleared.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from scripts.sweeps.blame import onnx_models, tflite_models
from scripts.sweeps.blame.subjects import Subject
from scripts.sweeps.blame.tries import Try, tries
from tests.support.models import PUBLIC

TARGET = 0.95
_SHARED = PUBLIC.parent
_MODELS = [
    *(
        f"exported/{name}_{way}.onnx"
        for name in ("resnet", "unet", "bert", "dinov2")
        for way in ("traced", "dynamo")
    ),
    *(
        f"models/onnx/{name}.onnx"
        for name in ("mnist", "ultraface_rfb_320", "yunet_dynamic", "fastestdet")
    ),
    *(
        f"models/tflite/{name}_int8.tflite"
        for name in ("ds_cnn_kws", "ssd_mobilenet_v3", "movenet_lightning", "basic_lstm_kws")
    ),
]
_TWINS = "{0}/resnet8_float32.tflite={0}/resnet8_int8.tflite".format(_SHARED / "models/tflite")


def subjects(model: str, forms: Sequence[str], generator: np.random.Generator) -> Iterator[Subject]:
    *originals, path = map(Path, model.split("="))
    if path.suffix == ".tflite":
        yield tflite_models.published(path, *originals)
    elif originals:
        yield onnx_models.published(originals[0], path)
    else:
        yield from (onnx_models.quantized(path, form, generator) for form in forms)


def _report(title: str, results: Sequence[Try], key: Callable[[Try], str]) -> None:
    totals, right = Counter(map(key, results)), Counter(key(t) for t in results if t.is_right)
    print(f"{title}: " + ", ".join(f"{name} {right[name]}/{totals[name]}" for name in totals))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = [*(str(_SHARED / model) for model in _MODELS), _TWINS]
    parser.add_argument("models", nargs="*", default=defaults, metavar="MODEL")
    parser.add_argument("--form", action="append", choices=onnx_models.FORMS)
    parser.add_argument("--tries", type=int, default=18, help="for each model, over its forms")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)  # It warns of each unused initializer.
    forms, results = arguments.form or [*onnx_models.FORMS], []
    for model in arguments.models:
        generator = np.random.default_rng([arguments.seed, *Path(model).name.encode()])
        for subject in subjects(model, forms, generator):
            count = arguments.tries // (len(forms) if subject.form in forms else 1)
            for result in tries(subject, generator, count):
                results.append(result)
                if not result.is_right:
                    print(result, flush=True)
    sound = [each for each in results if each.kind == "sound"]
    spoilt = [each for each in results if each.kind != "sound"]
    _report("By model", spoilt, lambda each: each.subject.name)
    _report("By form", spoilt, lambda each: each.subject.form)
    _report("By scale", spoilt, lambda each: each.kind)
    _report("By reference", spoilt, lambda each: each.reference)
    blamed, cleared = (sum(each.is_right for each in group) for group in (spoilt, sound))
    print(f"Blamed: {blamed} of {len(spoilt)} spoilt. Cleared: {cleared} of {len(sound)} sound.")
    return int(blamed < TARGET * len(spoilt) or cleared < len(sound))


if __name__ == "__main__":
    sys.exit(main())
