"""Plotly figures and HTML views for the app and for notebooks. `export` writes them to files."""

from mswohhf.core.errors import NothingToShow
from mswohhf.figures.effects import modality_effects_figure, word_effects_figure
from mswohhf.figures.exports import export
from mswohhf.figures.fusion import cafm_figure, fbafm_figure
from mswohhf.figures.images import image
from mswohhf.figures.moments import moments_html
from mswohhf.figures.mswom import blend_figure, suspicion_figure
from mswohhf.figures.score import score_figure, timeline_figure
from mswohhf.figures.tam import tam_figure

__all__ = [
    "NothingToShow",
    "blend_figure",
    "cafm_figure",
    "export",
    "fbafm_figure",
    "image",
    "modality_effects_figure",
    "moments_html",
    "score_figure",
    "suspicion_figure",
    "tam_figure",
    "timeline_figure",
    "word_effects_figure",
]
