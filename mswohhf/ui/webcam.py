"""A video recorder component, which Streamlit lacks. Its front end is webcam.js."""

import base64
from collections.abc import Callable
from pathlib import Path

import streamlit as st

_MAX_RECORDING_SECONDS = 60
_HTML = """
<video playsinline data-states="preview recording review"></video>
<div>
  <button name="startPreview" data-states="off" class="main">Turn on the camera</button>
  <button name="startRecording" data-states="preview" class="main">Start recording</button>
  <button name="stopRecording" data-states="recording" class="main">Stop</button>
  <button name="submitRecording" data-states="review" class="main">Use this recording</button>
  <button name="startPreview" data-states="review">Retake</button>
  <span role="status"></span>
</div>
"""
BUTTON_CSS = """
button { font: inherit; color: inherit; background: none; cursor: pointer; padding: .45em 1em;
  margin: .3em .5em .3em 0; border: 1px solid var(--st-border-color);
  border-radius: var(--st-base-radius); }
.main { background: var(--st-primary-color); color: white; }
"""
_CSS = BUTTON_CSS + "video { width: min(100%, 26rem); border-radius: var(--st-base-radius); }"
_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


def render_webcam(on_recording: Callable[[str, bytes], None]) -> None:
    """Render the recorder.

    Args:
        on_recording: Receives a file name and the file's content when the user submits a recording.
    """

    def handle_recording() -> None:
        if data_url := st.session_state["webcam"].recording:
            media_type, _, encoded_content = data_url.partition(";base64,")
            # Safari records MP4, and other browsers WebM.
            file_name = "Recording.mp4" if "mp4" in media_type else "Recording.webm"
            on_recording(file_name, base64.b64decode(encoded_content))

    recorder = st.components.v2.component("webcam", html=_HTML, css=_CSS, js=_SCRIPT)
    recorder(
        key="webcam",
        data={"maxSeconds": _MAX_RECORDING_SECONDS},
        on_recording_change=handle_recording,
    )
