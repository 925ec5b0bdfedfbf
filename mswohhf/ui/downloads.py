"""Download buttons for the current analysis and its figures."""

import json
import time
from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from mswohhf.core.analysis import Analysis
from mswohhf.figures import NothingToShow, image
from mswohhf.figures.exports import SEGMENT_FIGURE_BUILDERS
from mswohhf.figures.images import BROWSER_REQUIRED_MESSAGE, is_browser_available
from mswohhf.figures.report import render_analysis_report
from mswohhf.media.degradation import NO_DEGRADATION
from mswohhf.ui import analysis_queries
from mswohhf.ui.controls import persist_widget, render_download_button, render_menu, render_note
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import describe_request
from mswohhf.workbench.spreadsheets import build_sentence_rows, encode_spreadsheet
from mswohhf.workbench.transcripts import format_transcript, has_word_timestamps

# A click on a download button also commits the focused text box, and that edit must arrive first.
_EDIT_COMMIT_DELAY_SECONDS = 0.3


def render_analysis_downloads(analysis: Analysis) -> None:
    """Render the buttons that download the current analysis, as it is at the time of the click."""
    source, state = analysis_queries.capture_download_source(), get_session_state()
    degradation = state.request.degradation

    def compute_latest_analysis() -> Analysis:
        time.sleep(_EDIT_COMMIT_DELAY_SECONDS)
        return source.compute_analysis()

    def build_json() -> str:
        extra_fields = {} if degradation == NO_DEGRADATION else {"damage": str(degradation)}
        return json.dumps(compute_latest_analysis().to_dict() | extra_fields, indent=1)

    def build_report() -> str:
        latest_analysis = compute_latest_analysis()
        segment_index = source.edit_state.segment_index
        effects = source.compute_effects(latest_analysis, segment_index)
        description = " · ".join(describe_request(state))
        return render_analysis_report(latest_analysis, segment_index, effects, description)

    def build_transcript(file_format: str) -> str:
        return format_transcript(compute_latest_analysis(), file_format)

    def build_sentences_csv() -> bytes:
        return encode_spreadsheet([*build_sentence_rows(compute_latest_analysis())])

    transcript_formats = {"Text": "txt"}
    if has_word_timestamps(analysis):
        transcript_formats |= {"SRT": "srt", "WebVTT": "vtt"}
    with st.container(horizontal=True, vertical_alignment="center"):
        render_download_button("JSON", build_json, "analysis.json")
        render_download_button("HTML report", build_report, "analysis.html")
        with st.popover("Corrected words", icon=":material/download:"):
            for label, file_format in transcript_formats.items():
                render_download_button(
                    label, partial(build_transcript, file_format), f"transcript.{file_format}"
                )
            render_download_button("Sentences as CSV", build_sentences_csv, "sentences.csv")


def render_figure_downloads(analysis: Analysis, segment_index: int) -> None:
    """Render the menu that downloads any figure of one segment."""

    def render_menu_content() -> None:
        figure_name = st.selectbox(
            "Figure",
            SEGMENT_FIGURE_BUILDERS,
            format_func=str.upper,
            **persist_widget("row_figure", "tam"),
        )
        build_figure = partial(SEGMENT_FIGURE_BUILDERS[figure_name], analysis, segment_index)
        render_image_downloads(build_figure, figure_name)

    render_menu("Save a figure", "save_figure", render_menu_content, icon=":material/download:")


def render_image_downloads(
    build_figure: Callable[[], go.Figure], file_stem: str
) -> go.Figure | None:
    """Render a download button for each image format, or the reason why there are none.

    Returns:
        The figure, or None if `build_figure` raised `NothingToShow`.
    """
    try:
        figure = build_figure()
    except NothingToShow as reason:
        render_note(str(reason))
        return None
    if not is_browser_available():
        render_note(BROWSER_REQUIRED_MESSAGE)
        return figure
    with st.container(horizontal=True):
        for image_format in ("svg", "png", "pdf"):
            build_image = partial(image, figure, image_format)
            render_download_button(image_format.upper(), build_image, f"{file_stem}.{image_format}")
    return figure
