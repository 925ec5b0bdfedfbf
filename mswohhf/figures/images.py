"""Export of a figure to SVG, PNG or PDF. Kaleido renders it in a locally installed browser."""

import os
import threading

import plotly.graph_objects as go

from mswohhf.core.errors import ResourceUnavailableError

IMAGE_FORMATS = ("svg", "png", "pdf")
BROWSER_REQUIRED_MESSAGE = (
    "Drawing a figure to a file needs Chrome, Chromium or Edge. Install one, or run "
    "kaleido_get_chrome. The HTML report needs none."
)
_DEFAULT_WIDTH_PIXELS = 720
_PNG_SCALE = 3
# By default Kaleido downloads MathJax, and the browser contacts its vendor. No process can listen
# on port 0, so this proxy blocks all requests.
_OFFLINE_KALEIDO_OPTIONS = {"mathjax": False, "proxy_server": "http://127.0.0.1:0"}
# Each export starts a browser process, and a whole class may request one at the same time.
_RENDER_LOCK = threading.Lock()


def is_browser_available() -> bool:
    """Return whether `BROWSER_PATH` is set or a Chromium-based browser is installed."""
    from choreographer.browsers import Chromium

    return bool(os.environ.get("BROWSER_PATH") or Chromium.find_browser(skip_local=False))


def image(figure: go.Figure, kind: str) -> bytes:
    """Render a figure on a white background.

    Args:
        figure: Any Plotly figure. It is not modified.
        kind: "svg", "png" or "pdf".

    Returns:
        The content of the image file.

    Raises:
        ResourceUnavailableError: No supported browser is installed.
    """
    import kaleido

    if not is_browser_available():
        raise ResourceUnavailableError(BROWSER_REQUIRED_MESSAGE)
    print_figure = go.Figure(figure).update_layout(template="plotly_white", paper_bgcolor="white")
    options = {
        "width": figure.layout.width or _DEFAULT_WIDTH_PIXELS,
        "height": figure.layout.height,
        "format": kind,
        "scale": _PNG_SCALE if kind == "png" else 1,
    }
    with _RENDER_LOCK:
        content = kaleido.calc_fig_sync(print_figure, opts=options, kopts=_OFFLINE_KALEIDO_OPTIONS)
    return bytes(content)
