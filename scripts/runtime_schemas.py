"""Write the table of the schemas that ONNX Runtime adds to ONNX's, from the installed runtime."""

import json
from collections import defaultdict

from onnx import defs

from armviz.formats.onnx.checks.runtime import registry
from armviz.formats.onnx.checks.schemas import RUNTIME_SCHEMAS, Schema


def main() -> None:
    table = defaultdict(list)
    for schema in sorted(registry().get_all_operator_schema(), key=lambda s: s.since_version):
        is_added = not defs.has(schema.name, schema.since_version, schema.domain)
        if is_added and schema.domain in ("", "com.microsoft"):
            table[f"{schema.domain}.{schema.name}".lstrip(".")].append(vars(Schema.of(schema)))
    lines = (f'"{name}":{json.dumps(table[name], separators=(",", ":"))}' for name in sorted(table))
    RUNTIME_SCHEMAS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
