"""The layout that every page runs in: navigation, style sheets and the top-level error handler."""

import json
import logging
from pathlib import Path

import streamlit as st
from streamlit import net_util

from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import MswohhfError
from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.figures.markup import template_environment
from mswohhf.ui import service, session_cleanup
from mswohhf.ui.controls import CURRENT_PAGE_KEY, render_note
from mswohhf.ui.session_state import RELOAD_COOKIE_NAME, get_session_state

# On a cross-origin request, Streamlit asks a web service for this machine's external IP address.
# No setting disables that.
net_util.get_external_ip = lambda: None  # type: ignore[assignment]

PAGE_TITLES = {
    "analyze": "Analyze",
    "live": "Live",
    "classroom": "Classroom",
    "board": "Board",
    "sets": "Lesson sets",
    "inside": "Inside the model",
    "errors": "Error analysis",
    "results": "Results",
}
"""By the stem of the page's file in `pages/`, in navigation order."""

_PAGE_CSS = "".join(
    template_environment.get_template(name).render()
    for name in ("marks.css", "style.css", "classroom.css")
)
_PAGE_SCRIPT = Path(__file__).with_name("page.js").read_text("utf-8")
_HAS_LAYOUT_KEY = "has_layout"
_LOOPBACK_ADDRESSES = ("localhost", "127.0.0.1", "::1")


def build_page(name: str) -> st.Page:
    """Build the page for a key of `PAGE_TITLES`. The board is listed only in class mode."""
    is_listed = name != "board" or RuntimeConfig.from_environment().class_mode
    return st.Page(
        BUNDLE_DIRECTORY / "pages" / f"{name}.py",
        title=PAGE_TITLES[name],
        visibility="visible" if is_listed else "hidden",
    )


def run_selected_page() -> None:
    """Render the layout and run the page that the URL selects. Any error becomes a message."""
    st.session_state[_HAS_LAYOUT_KEY] = True
    # An emoji, because the browser would fetch a Material icon for its tab from Google.
    st.set_page_config(page_icon="🎙️", layout="wide")
    pages = {name: build_page(name) for name in PAGE_TITLES}
    selected_page = st.navigation([*pages.values()], position="top")
    st.session_state[CURRENT_PAGE_KEY] = selected_page.url_path
    st.html(f"<style>{_PAGE_CSS}</style>")
    inject_script(
        _PAGE_SCRIPT,
        "frame",
        COOKIE_NAME=RELOAD_COOKIE_NAME,
        SESSION_TOKEN=get_session_state().token,
    )
    session_cleanup.track_session()
    service.schedule_warmup()
    try:
        selected_page.run()
    except MswohhfError as error:
        render_note(str(error), "error-message")
        if selected_page is not pages["analyze"]:
            st.page_link(pages["analyze"], label="Go to Analyze")
    except Exception:
        logging.getLogger(__name__).exception("The page %r failed", selected_page.title)
        message = "Something went wrong. Try another input; the server's log has the details."
        render_note(message, "error-message")


def inject_script(code: str, key: str, **constants: str) -> None:
    """Run JavaScript in the page, in a container that takes no space.

    Args:
        key: Distinguishes the container from those of other scripts.
        constants: Declared before `code`. They are not escaped for HTML, so they must never
            contain user input.
    """
    declarations = "".join(
        f"const {name} = {json.dumps(value)};" for name, value in constants.items()
    )
    with st.container(key=f"script-{key}"):
        st.html(f"<script>{{{declarations}\n{code}}}</script>", unsafe_allow_javascript=True)


def ensure_layout() -> None:
    """Rerun the calling page inside the layout, if it is outside. Every page calls this first.

    Until a new server has seen `st.navigation`, it answers a direct link by running the file in
    `pages/` without `app.py`.
    """
    if _HAS_LAYOUT_KEY not in st.session_state:
        run_selected_page()
        st.stop()


def render_page_header(title: str, subtitle: str) -> None:
    """Call `ensure_layout`, then render the page's heading."""
    ensure_layout()
    st.title(title, anchor=False)
    st.caption(subtitle)


def is_local_session() -> bool:
    """Return whether the user is on the server's machine, and so may use its files."""
    # A reverse proxy in front of localhost forwards the client's address.
    is_proxied = any(header in st.context.headers for header in ("X-Forwarded-For", "Forwarded"))
    return (
        st.get_option("server.address") in _LOOPBACK_ADDRESSES
        and not is_proxied
        and not RuntimeConfig.from_environment().class_mode
    )
