"""Colors and layout helpers that all figures share. They suit both light and dark themes."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from mswohhf.figures.attention import MAX_RELATIVE_ATTENTION

# Orange and blue remain distinguishable under the common types of color blindness.
NEGATIVE_COLOR = "#d9541e"
NEUTRAL_COLOR = "#a9adb8"
POSITIVE_COLOR = "#1f78d1"
ACCENT_COLOR = "#7a63e8"
SENTIMENT_COLORSCALE = [
    [0.0, NEGATIVE_COLOR],
    [0.3, "#e68a55"],
    [0.5, NEUTRAL_COLOR],
    [0.7, "#5aa2e4"],
    [1.0, POSITIVE_COLOR],
]
# From transparent to opaque, so that low values match the page background in either theme.
ATTENTION_COLORSCALE = [
    [0.0, "rgba(122,99,232,0.04)"],
    [0.6, "rgba(122,99,232,0.8)"],
    [1.0, "rgb(190,60,200)"],
]


def get_sentiment_color(score: float) -> str:
    """Return the CSS color of a score, which is clamped to the range of -3 to 3."""
    return str(sample_colorscale(SENTIMENT_COLORSCALE, min(max((score + 3) / 6, 0), 1))[0])


def apply_layout(figure: go.Figure, height: int, **layout: Any) -> go.Figure:
    """Apply the shared layout to `figure` in place, and return it.

    Args:
        figure: The figure to style.
        height: Height in pixels.
        **layout: Plotly layout properties that override the shared ones.
    """
    figure.update_layout(
        height=height,
        margin={"l": 8, "r": 8, "t": 36, "b": 8},
        font_size=15,
        dragmode=False,  # A swipe over the figure then scrolls the page.
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0, "font_size": 15},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
    )
    for update_axes in (figure.update_xaxes, figure.update_yaxes):
        update_axes(automargin=True, fixedrange=True, tickfont_size=14, title_font_size=15)
    return figure.update_layout(**layout)


def escape_label(text: str) -> str:
    """Escape user text for a Plotly label, in which HTML tags and links are interpreted."""
    return escape(text, quote=False)


def build_token_labels(token_count: int) -> list[str]:
    """Build the axis labels of TAM's bottleneck tokens, numbered from 1."""
    return [f"Token {number}" for number in range(1, token_count + 1)]


def build_heatmap_options(figure: go.Figure, row: int) -> dict[str, Any]:
    """Build heatmap options for relative attention, with the color bar beside subplot `row`."""
    bottom, top = figure.get_subplot(row, 1).yaxis.domain
    colorbar = {
        "y": (bottom + top) / 2,
        "len": top - bottom,
        "thickness": 12,
        "ypad": 4,
        "dtick": 1,
        "ticksuffix": " x even",
    }
    return {
        "colorscale": ATTENTION_COLORSCALE,
        "zmin": 0,
        "zmax": MAX_RELATIVE_ATTENTION,
        "colorbar": colorbar,
    }


def build_word_axis(words: Sequence[str]) -> dict[str, Any]:
    """Build axis options that label positions with words. A category axis would merge repeats."""
    return {"tickvals": list(range(len(words))), "ticktext": [escape_label(word) for word in words]}


def build_band_options(x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, Any]:
    """Build scatter options that fill the area between two curves over `x`."""
    return {
        "x": np.r_[x, x[::-1]],
        "y": np.r_[lower, upper[::-1]],
        "line_width": 0,
        "fill": "toself",
        "fillcolor": NEUTRAL_COLOR,
        "hoverinfo": "skip",
    }


def compute_peak_envelope(waveform: np.ndarray, point_count: int) -> np.ndarray:
    """Downsample a waveform for display, as the peak amplitude of `point_count` equal blocks."""
    blocks = np.array_split(np.abs(waveform), point_count)
    return np.array([block.max(initial=0) for block in blocks])
