"""From a network to the bytes of a .tflite file.

| Module | Job |
| --- | --- |
| `source`, `header` | The file that the network came from, and what .armviz keeps of it. |
| `matching`, `copying` | Which of its operators are untouched, and their copies. |
| `model`, `subgraph`, `order`, `values`, `state` | The walk over signatures, layers and tensors. |
| `foreign`, `composites` | The types and layers that TFLite has no one operator for. |
| `drafts`, `tables`, `tensors`, `versions` | The file's tables, and their encoding. |
"""

from armviz.formats.tflite.writer.model import write_network

__all__ = ["write_network"]
