"""The Inside the model page: each module's activations for a segment, and the ablation effects."""

from functools import partial

import streamlit as st

from mswohhf import figures
from mswohhf.figures import captions
from mswohhf.figures.markup import build_reading_guide, html_macros
from mswohhf.ui import analysis_queries, layout
from mswohhf.ui.controls import (
    persist_widget,
    render_chart,
    render_chart_or_reason,
    render_explanation,
    render_note,
)
from mswohhf.ui.downloads import render_figure_downloads
from mswohhf.ui.examples import get_contrast_examples
from mswohhf.ui.input_selector import render_example_pills
from mswohhf.ui.widgets import (
    NO_SPEECH_MESSAGE,
    render_banner,
    render_moments,
    render_segment_selector,
)

layout.render_page_header(
    "Inside the model", "Each module's real values for your clip. Choose a box to go to it."
)
render_example_pills(get_contrast_examples(), "Or try the same words in different ways")
render_banner()
if not (analysis := analysis_queries.get_current_analysis_or_none()):
    render_explanation(NO_SPEECH_MESSAGE)
    st.stop()
segment_index = render_segment_selector(analysis)
segment = analysis.segments[segment_index]
st.html(html_macros.render_transcript([segment]))
st.html(html_macros.render_architecture_diagram(segment))


def render_module_header(module: str, title: str, anchor: str) -> None:
    st.header(f"{module}: {title}", anchor=anchor, divider="gray")
    if guide := build_reading_guide(module, segment):
        st.caption(guide)


def render_caption(text: str) -> None:
    if text:
        render_note(text, "figure-caption")


effects = analysis_queries.get_effects(segment_index)
render_caption(captions.build_modality_effects_caption(effects))
if len(effects.parts) > 1:
    render_chart(figures.modality_effects_figure(effects), "modality-effects")

render_module_header("MSWOM", "which words are in doubt", anchor="mswom")
render_caption(captions.build_mswom_caption(segment))
render_chart_or_reason(partial(figures.suspicion_figure, analysis, segment_index), "suspicion")
if any(doubt.mode == "blended" for doubt in segment.doubts):
    render_caption(captions.build_blend_caption(segment))
    render_chart(figures.blend_figure(analysis, segment_index), "blend")
# Off by default, since it runs the model once for each word.
if st.toggle("Measure the effect of each word", **persist_widget("measure", False)):
    word_effects = analysis_queries.get_effects(segment_index, words=True)
    render_caption(captions.build_word_effects_caption(word_effects))
    render_chart_or_reason(partial(figures.word_effects_figure, word_effects), "word-effects")

render_module_header("TAM and CAFM", "which frames and moments count", anchor="tam")
try:
    render_moments(analysis, segment_index, effects)
except figures.NothingToShow as reason:
    render_note(str(reason))

render_module_header("FBAFM", "which features count", anchor="fbafm")
render_caption(captions.build_fbafm_caption(segment))
render_chart_or_reason(partial(figures.fbafm_figure, analysis, segment_index), "fbafm")
render_figure_downloads(analysis, segment_index)
st.page_link(layout.build_page("analyze"), label="Choose another clip")
