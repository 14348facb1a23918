"""The JavaScript and CSS that draw the explorer, and the page to share."""

import re
from importlib.resources import files
from pathlib import Path

_STATIC = Path(str(files("armviz") / "widgets" / "static"))
_LOCAL_IMPORT = re.compile(r'^import \{[^}]*\} from "\.[\w./-]+\.js";$', re.MULTILINE)


def joined(suffix: str, *, for_page: bool = False) -> str:
    """As one file. Relative imports fail in anywidget's blob, and in a page that stands alone."""
    paths = sorted(_STATIC.rglob(f"*{suffix}"), key=lambda path: (_is_for_page(path), path.name))
    wanted = (path for path in paths if for_page or not _is_for_page(path))
    return "\n".join(_LOCAL_IMPORT.sub("", path.read_text("utf-8")) for path in wanted)


def _is_for_page(path: Path) -> bool:
    return path.parent.name == "page"
