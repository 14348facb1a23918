"""Fetch and export the Hugging Face models that `benchmarks.hub` runs, each with an input.

pip install torch transformers onnx onnxscript onnxruntime
python benchmarks/make_hub_models.py FOLDER

They take 0.9 GB. A model that is in the folder already is left as it is.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import CalibrationDataReader, quantize_static
from transformers import AutoModel, AutoModelForCausalLM, ResNetForImageClassification

SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANDOM = np.random.default_rng(0)
PICTURE = {"pixel_values": RANDOM.standard_normal((1, 3, 224, 224), np.float32)}
SPEECH = {"input_features": RANDOM.standard_normal((1, 80, 3000), np.float32)}
TOKENS = RANDOM.integers(1000, 20_000, (1, 128))
PROMPT = {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS)}
SENTENCE = {**PROMPT, "token_type_ids": np.zeros_like(TOKENS)}


class FirstOutput(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def fetch(file, path, _):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)


def export(name, path, feeds, kind=AutoModel, part="", **settings):
    model = kind.from_pretrained(name, dtype=torch.float32, **settings)
    module = FirstOutput(model.get_submodule(part), list(feeds)).eval()
    inputs = tuple(map(torch.from_numpy, feeds.values()))
    torch.onnx.export(module, inputs, path, input_names=list(feeds), external_data=False)


class Calibration(CalibrationDataReader):
    def __init__(self, feeds):
        self.waiting = iter([feeds])

    def get_next(self):
        return next(self.waiting, None)


def quantize(original, path, feeds):
    quantize_static(path.with_stem(original), path, Calibration(feeds), per_channel=True)


MODELS = {
    "minilm": (partial(fetch, "model.onnx"), SENTENCE),
    "minilm_int8": (partial(fetch, "model_quantized.onnx"), SENTENCE),
    "resnet50": (
        partial(export, "microsoft/resnet-50", kind=ResNetForImageClassification),
        PICTURE,
    ),
    "resnet50_qdq": (partial(quantize, "resnet50"), PICTURE),
    "dinov2": (partial(export, "facebook/dinov2-small"), PICTURE),
    "whisper_encoder": (
        partial(export, "openai/whisper-tiny", part="encoder"),
        SPEECH,
    ),
    "smollm2": (partial(export, SMOL_LM, kind=AutoModelForCausalLM, use_cache=False), PROMPT),
}


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, (make, feeds) in MODELS.items():
        if not (path := Path(folder, f"{name}.onnx")).exists():
            make(path, feeds)
        np.savez(path.with_suffix(".npz"), **feeds)


if __name__ == "__main__":
    main(*sys.argv[1:])
