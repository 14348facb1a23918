"""Whether a browser is there to draw widgets."""

import os

from IPython.core.getipython import get_ipython


def has_front_end() -> bool:
    """False while nbconvert or papermill runs a notebook: they tell the kernel that no one is there
    to answer `input()`. Voilà says so too, but goes on to serve the widgets."""
    kernel = getattr(get_ipython(), "kernel", None)
    request = kernel.get_parent().get("content", {}) if kernel else {}
    return bool(request.get("allow_stdin", True)) or "VOILA_KERNEL_ID" in os.environ
