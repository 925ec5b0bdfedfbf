"""The HTML report of one analysis: a single file that needs neither the app nor a network."""

from collections.abc import Callable
from functools import partial

import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from mswohhf.core.analysis import Analysis, Effects
from mswohhf.core.errors import NothingToShow
from mswohhf.figures.effects import modality_effects_figure
from mswohhf.figures.fusion import fbafm_figure
from mswohhf.figures.markup import html_macros, template_environment
from mswohhf.figures.moments import moments_html
from mswohhf.figures.mswom import suspicion_figure
from mswohhf.figures.score import score_figure, timeline_figure


def render_analysis_report(
    analysis: Analysis, segment_index: int = 0, effects: Effects | None = None, subtitle: str = ""
) -> str:
    """Render every segment's transcript and score, and one segment's audio and model internals.

    Args:
        analysis: The analysis to report.
        segment_index: The segment whose internals are shown.
        effects: That segment's ablation effects, if they were measured.
        subtitle: A line of plain text to show under the title.
    """
    try:
        moments_view = moments_html(analysis, segment_index, effects)
    except NothingToShow as reason:
        moments_view = html_macros.render_paragraph(str(reason), "note")
    return template_environment.get_template("report.html").render(
        analysis=analysis,
        segment_index=segment_index,
        subtitle=subtitle,
        effects=effects,
        score_chart=_embed_or_explain(partial(score_figure, analysis)),
        timeline_chart=_embed_or_explain(partial(timeline_figure, analysis, segment_index)),
        modality_chart=effects and _embed_or_explain(partial(modality_effects_figure, effects)),
        mswom_chart=_embed_or_explain(partial(suspicion_figure, analysis, segment_index)),
        moments_view=moments_view,
        fbafm_chart=_embed_or_explain(partial(fbafm_figure, analysis, segment_index)),
        plotly_js=get_plotlyjs(),
    )


def embed_figure(figure: go.Figure) -> Markup:
    """Apply the light theme to `figure`, and render it for a page that includes plotly.js."""
    figure.update_layout(template="plotly_white")
    return Markup(
        figure.to_html({"displayModeBar": False}, full_html=False, include_plotlyjs=False)
    )


def _embed_or_explain(build_figure: Callable[[], go.Figure]) -> Markup:
    try:
        return embed_figure(build_figure())
    except NothingToShow as reason:
        return html_macros.render_paragraph(str(reason), "note")
