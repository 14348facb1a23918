"""`armviz convert`."""

from argparse import Namespace

from armviz.cli.common import Exit, open_model, output_format, say
from armviz.formats.files import MODEL_SUFFIXES


def execute(arguments: Namespace) -> Exit:
    output_format(arguments.output, [suffix[1:] for suffix in MODEL_SUFFIXES], sources=[])
    graph = open_model(arguments)
    graph.save(arguments.output, force=arguments.force)
    say(f"Wrote {arguments.output}")
    return Exit.OK
