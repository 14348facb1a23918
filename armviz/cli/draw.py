"""`armviz draw`."""

from argparse import Namespace

import armviz as av
from armviz.cli.common import Exit, open_model, output_format, say
from armviz.formats.files import replacing
from armviz.graph import save_page


def execute(arguments: Namespace) -> Exit:
    kind = output_format(arguments.output, ("html", "svg", "png", "pdf"), [arguments.model])
    graph, depth = open_model(arguments), arguments.depth
    if kind == "html":
        save_page(graph, arguments.output, 1 if depth is None else depth)
    else:
        figure = av.draw(graph, depth)
        with replacing(arguments.output) as file:
            figure.savefig(file, format=kind)
    say(f"Wrote {arguments.output}")
    return Exit.OK
