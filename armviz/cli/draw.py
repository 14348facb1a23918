"""`armviz draw`."""

from argparse import Namespace

import armviz as av
from armviz.cli.opening import open_model
from armviz.cli.reporting import Exit, output_suffix, say
from armviz.formats.files import replacing
from armviz.graph import save_page


def execute(arguments: Namespace) -> Exit:
    suffix = output_suffix(arguments.output, (".html", ".svg", ".png", ".pdf"), [arguments.model])
    graph, depth = open_model(arguments), arguments.depth
    if suffix == ".html":
        save_page(graph, arguments.output, 1 if depth is None else depth)
    else:
        figure = av.draw(graph, depth)
        with replacing(arguments.output) as file:
            figure.savefig(file, format=suffix[1:])
    say(f"Wrote {arguments.output}")
    return Exit.OK
