"""The figure of a noise sweep: WER and score against the signal-to-noise ratio."""

from collections.abc import Sequence

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from mswohhf.figures.style import ACCENT_COLOR, NEUTRAL_COLOR, apply_layout
from mswohhf.teaching.noise_sweep import NoiseSweepPoint

_PROJECTOR_FONT_SIZE = 18


def noise_figure(points: Sequence[NoiseSweepPoint], reference_score: float) -> go.Figure:
    """Plot WER (top) and score (bottom) at each noise level, before and after correction.

    Args:
        points: The output of `run_noise_sweep`.
        reference_score: The score of the reference transcript, drawn as a horizontal line.
    """
    figure = make_subplots(2, shared_xaxes=True, vertical_spacing=0.08)

    def add_series(
        name: str,
        wers: Sequence[float],
        scores: Sequence[float | None],
        *,
        color: str,
        dash: str,
        symbol: str,
    ) -> None:
        for row, values in enumerate((wers, scores), 1):
            figure.add_scatter(
                x=[point.level_name for point in points],
                y=values,
                line={"color": color, "dash": dash, "width": 3},
                marker={"size": 10, "symbol": symbol},
                name=name,
                legendgroup=name,
                showlegend=row == 1,
                row=row,
                col=1,
            )

    add_series(
        "As heard",
        [point.uncorrected_wer for point in points],
        [point.uncorrected_score for point in points],
        color=NEUTRAL_COLOR,
        dash="dash",
        symbol="square",
    )
    add_series(
        "Corrected",
        [point.corrected_wer for point in points],
        [point.score for point in points],
        color=ACCENT_COLOR,
        dash="solid",
        symbol="circle",
    )
    figure.add_hline(
        reference_score,
        row=2,
        col=1,
        line={"dash": "dot", "color": NEUTRAL_COLOR},
        annotation_text="what was said",
    )
    figure.update_yaxes(title="Word errors", tickformat=".0%", rangemode="tozero", row=1)
    figure.update_yaxes(title="Score", range=[-3.2, 3.2], dtick=3, hoverformat=".2f", row=2)
    figure.update_xaxes(title="Signal-to-noise ratio", row=2)
    apply_layout(figure, 400, font_size=_PROJECTOR_FONT_SIZE, legend_font_size=_PROJECTOR_FONT_SIZE)
    axis_fonts = {"tickfont_size": _PROJECTOR_FONT_SIZE, "title_font_size": _PROJECTOR_FONT_SIZE}
    return figure.update_xaxes(**axis_fonts).update_yaxes(**axis_fonts)
