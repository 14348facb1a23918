"""The HTML around the page's data and code."""

import hashlib
import html
import json
from base64 import b64encode
from pathlib import Path

from armviz.core.collector import collector_paused
from armviz.core.inference.diagnostics import Report
from armviz.core.ir.network import Network
from armviz.core.text import printable
from armviz.view.browser_code import joined
from armviz.view.page.contents import Contents

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; \
form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<meta name="viewport" content="width=800">
<title>{title}</title>
<style>{style}</style>
<body>
<noscript>This page needs JavaScript to draw the model.</noscript>
<script type="application/json" id="armviz-contents">{data}</script>
<script type="module">{code}</script>
</html>
"""


def page_of(network: Network, report: Report, source: object, depth: int = 1) -> bytes:
    """`source` is what the model was loaded from. `depth` levels of groups are shown at first."""
    title = printable(source.name) if isinstance(source, Path) else "Graph"
    with collector_paused():
        contents = Contents(network, title).as_data(report, depth)
        data = json.dumps(contents, ensure_ascii=False, separators=(",", ":"))
    code = joined(".js", for_page=True)
    page = _PAGE.format(
        digest=b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        title=html.escape(title),
        style=joined(".css", for_page=True),
        data=data.replace("<", "\\u003c"),  # So no name can end the script, or open a comment.
        code=code,
    )
    return page.encode(errors="backslashreplace")  # A lone surrogate becomes its JSON escape.
