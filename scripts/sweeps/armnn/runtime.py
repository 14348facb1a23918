"""The real Arm NN, in a process of its own."""

import os
import pickle
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from scripts.sweeps.cases import Answer, Arrays


@cache
def _server() -> subprocess.Popen[bytes]:
    """It ends with this process, which closes its stdin."""
    command = [os.environ.get("ARMNN_PYTHON", "python3"), Path(__file__).with_name("server.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def run_in_armnn(model: bytes, suffix: str, feeds: Arrays, outputs: Iterable[str]) -> Answer:
    server = _server()
    assert server.stdin
    assert server.stdout
    packed = {name: (x.dtype.str, x.shape, x.tobytes()) for name, x in feeds.items()}
    try:
        pickle.dump((suffix, model, packed, [*outputs]), server.stdin)
        server.stdin.flush()
        reply = pickle.load(server.stdout)
    except (EOFError, BrokenPipeError):
        raise RuntimeError("Set ARMNN_PYTHON to a Python that has PyArmNN 23.08.") from None
    if isinstance(reply, str):
        return Answer(reply)
    arrays = {
        name: np.frombuffer(data, dtype).reshape(shape)
        for name, (dtype, shape, data) in reply.items()
    }
    return Answer(outputs=arrays)
