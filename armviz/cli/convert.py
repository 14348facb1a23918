"""`armviz convert`."""

from argparse import Namespace

import armviz as av
from armviz.cli.opening import open_model
from armviz.cli.reporting import Exit, output_suffix, say
from armviz.formats.files import MODEL_SUFFIXES
from armviz.rewrites.port import notes


def execute(arguments: Namespace) -> Exit:
    suffixes = (".armnn", ".armviz") if arguments.port else MODEL_SUFFIXES
    output_suffix(arguments.output, suffixes)
    graph = open_model(arguments)
    if arguments.port:
        graph = av.port(graph, "armnn", bit_exact=arguments.bit_exact)
        for note in notes(graph.rewrites):
            say(f"{note}.")
    graph.save(arguments.output, force=arguments.force)
    say(f"Wrote {arguments.output}")
    return Exit.OK
