"""`armviz draw`."""

from argparse import Namespace

import armviz as av
from armviz.cli.common import Exit, open_model, output_format, say
from armviz.formats.files import replacing


def execute(arguments: Namespace) -> Exit:
    kind = output_format(arguments.output, ("svg", "png", "pdf"), [arguments.model])
    figure = av.draw(open_model(arguments), arguments.depth)
    with replacing(arguments.output) as file:
        figure.savefig(file, format=kind)
    say(f"Wrote {arguments.output}")
    return Exit.OK
