"""A publication figure of selected rows: word-aligned transcripts beside their scores."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any, NamedTuple

import plotly.graph_objects as go

from mswohhf.core.analysis import format_signed
from mswohhf.core.errors import NothingToShow
from mswohhf.core.interlinear import DiffSpan, format_interlinear_lines
from mswohhf.figures.style import NEUTRAL_COLOR, apply_layout, escape_label, get_sentiment_color
from mswohhf.workbench.tables import CaseStudyRow

MAX_CASE_COUNT = 20
CASE_STUDY_WIDTH_PIXELS = 1040
_LINE_CHARACTERS = 66
_LINE_HEIGHT_PIXELS = 23
_MAX_WORD_COUNT = 120
_MAX_NAME_CHARACTERS = 24
_MONOSPACE_FONTS = "DejaVu Sans Mono, Menlo, Consolas, monospace"


class _ScoreMarker(NamedTuple):
    score: float
    y: float
    text: str
    symbol: str


def case_study_figure(cases: Sequence[CaseStudyRow]) -> go.Figure:
    """Plot each case's transcripts in alignment, with their scores and the label on one axis.

    Words that differ from the first transcript are bold and underlined, so that they are visible
    in grayscale print.

    Raises:
        NothingToShow: There are no cases or too many, or a transcript is too long.
    """
    if not 0 < len(cases) <= MAX_CASE_COUNT:
        raise NothingToShow(f"A case study takes from 1 to {MAX_CASE_COUNT} rows.")
    annotations, shapes, markers = [], [], []
    y = 0.0  # In lines of text, increasing downward.
    for case_index, case in enumerate(cases):
        record = case.record
        texts = {name: text for name, (text, _) in case.texts.items()}
        scores = {name: score for name, (_, score) in case.texts.items()}
        if max(len(text.split()) for text in texts.values()) > _MAX_WORD_COUNT:
            raise NothingToShow(
                f"{record.id} has more than {_MAX_WORD_COUNT} words, too many for a case study."
            )
        shapes.append(_build_separator(y - 0.7))
        heading = f"<b>({chr(ord('a') + case_index)})</b> {escape_label(record.id[-70:])}"
        annotations.append(_build_annotation(heading, 0, y))
        if record.label is not None:
            markers.append(
                _ScoreMarker(record.label, y, f"label {format_signed(record.label)}", "diamond")
            )
            shapes.append(_build_label_line(record.label, y, y + len(texts)))
        # Long transcripts wrap into several blocks, each with one line per transcript.
        for line_index, (name, spans) in enumerate(
            format_interlinear_lines(texts, _LINE_CHARACTERS)
        ):
            block_index, index_in_block = divmod(line_index, len(texts))
            y += 1.35 if block_index > 0 and index_in_block == 0 else 1
            line = "".join(map(_format_span, spans))
            annotations += [
                _build_annotation(
                    escape_label(_truncate_name(name)), 0.155, y, "right", color="#555"
                ),
                _build_annotation(line, 0.165, y, family=_MONOSPACE_FONTS),
            ]
            if block_index == 0 and (score := scores[name]) is not None:
                markers.append(_ScoreMarker(score, y, format_signed(score), "circle"))
        y += 1.5
    figure = go.Figure().add_scatter(
        x=[marker.score for marker in markers],
        y=[marker.y for marker in markers],
        text=[marker.text for marker in markers],
        mode="markers+text",
        textposition=["middle left" if marker.score > 0 else "middle right" for marker in markers],
        textfont_size=13,
        marker={
            "symbol": [marker.symbol for marker in markers],
            "size": 11,
            "color": [get_sentiment_color(marker.score) for marker in markers],
        },
        hoverinfo="skip",
    )
    figure.update_xaxes(domain=[0.76, 1], range=[-3.3, 3.3], dtick=1, title="Score", showgrid=False)
    figure.update_yaxes(range=[y - 0.8, -0.8], visible=False)
    height = round(70 + _LINE_HEIGHT_PIXELS * y)
    return apply_layout(
        figure,
        height,
        width=CASE_STUDY_WIDTH_PIXELS,
        annotations=annotations,
        shapes=shapes,
        margin_t=4,
    )


def _build_annotation(
    text: str, x: float, y: float, anchor: str = "left", **font: str
) -> dict[str, Any]:
    """Build a text annotation at `x`, a fraction of the figure's width, and at line `y`."""
    return {
        "x": x,
        "xref": "paper",
        "xanchor": anchor,
        "y": y,
        "text": text,
        "showarrow": False,
        "font": {"size": 14} | font,
    }


def _build_separator(y: float) -> dict[str, Any]:
    line = {"color": NEUTRAL_COLOR, "width": 1}
    return {"type": "line", "line": line, "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}


def _build_label_line(label: float, top: float, bottom: float) -> dict[str, Any]:
    return {
        "type": "line",
        "line": {"color": NEUTRAL_COLOR, "width": 1, "dash": "dot"},
        "x0": label,
        "x1": label,
        "y0": top,
        "y1": bottom,
        "layer": "below",
    }


def _truncate_name(name: str) -> str:
    """Keep the end of a long name, where it differs from others. Collapse a short name's spaces."""
    if len(name) <= _MAX_NAME_CHARACTERS:
        return shorten(name, _MAX_NAME_CHARACTERS)
    return f"…{name[-21:]}"


def _format_span(span: DiffSpan) -> str:
    text = escape_label(span.text).replace(" ", "\xa0")
    return f'<span style="color:#b23c0e"><b><u>{text}</u></b></span>' if span.is_different else text
