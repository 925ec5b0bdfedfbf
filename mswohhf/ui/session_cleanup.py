"""Frees a session's data once it has been disconnected for `server.disconnectedSessionTTL`.

At that time, Streamlit only makes the session unreachable. It frees it when another session
disconnects later, and not even then if it was the last one to which the server wrote.
"""

import gc
import threading
import time

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SessionState

from mswohhf.core.text import clear_word_caches

_POLL_INTERVAL_SECONDS = 0.5
_last_active_times: dict[AppSession, float] = {}


def track_session() -> None:
    """Register the calling page's session for cleanup. It does nothing outside a server."""
    context = get_script_run_ctx()
    if Runtime.exists() and context:
        _start_cleanup_thread()
        if session := Runtime.instance().get_app_session(context.session_id):
            _last_active_times[session] = time.monotonic()


@st.cache_resource(show_spinner=False)
def _start_cleanup_thread() -> None:
    threading.Thread(target=_run_cleanup_loop, args=[Runtime.instance()], daemon=True).start()


def _run_cleanup_loop(runtime: Runtime) -> None:
    while True:
        time.sleep(_POLL_INTERVAL_SECONDS)
        if _release_expired_sessions(runtime):
            clear_word_caches()
            # Streamlit deletes a downloadable file only on the second pass after its page closes.
            runtime.media_file_mgr.remove_orphaned_files()
            gc.collect()  # A page's objects are in reference cycles.


def _release_expired_sessions(runtime: Runtime) -> bool:
    """Release the sessions that can no longer reconnect, and return whether there were any."""
    now = time.monotonic()
    _last_active_times.update(
        (session, now) for session in [*_last_active_times] if runtime.is_active_session(session.id)
    )
    timeout_seconds = st.get_option("server.disconnectedSessionTTL") + 2 * _POLL_INTERVAL_SECONDS
    expired_sessions = [
        session
        for session, last_active_time in [*_last_active_times.items()]
        if now - last_active_time > timeout_seconds
    ]
    for session in expired_sessions:
        del _last_active_times[session]
        session.shutdown()
        session._session_state = SessionState()  # Clearing it would keep the widgets' callbacks.
        session.flush_browser_queue()
        session._client_state.Clear()  # The widgets' values, as the browser last sent them.
    return bool(expired_sessions)
