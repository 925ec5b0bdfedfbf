"""The figure of TAM's bottleneck attention, on one time axis with the faces, audio and words."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from PIL import Image
from plotly.subplots import make_subplots

from mswohhf.core.analysis import Analysis
from mswohhf.core.errors import NothingToShow
from mswohhf.core.segment import FeatureFrames, FloatArray, UtteranceAudio, Word
from mswohhf.features import MIN_PITCH_HZ, VOICING_THRESHOLD
from mswohhf.figures.attention import compute_relative_attention
from mswohhf.figures.style import (
    ACCENT_COLOR,
    apply_layout,
    build_band_options,
    build_heatmap_options,
    build_token_labels,
    compute_peak_envelope,
    escape_label,
)

_MAX_THUMBNAIL_COUNT = 10
_WAVEFORM_POINT_COUNT = 500
_WORD_LINE_COUNT = 3
_MIN_VOICED_LOG_ENERGY = -2.5
_PANEL_GAP_PIXELS = 38


class _Panel(NamedTuple):
    title: str
    height_pixels: int
    plot: Callable[[go.Figure, int], None]
    """Adds the panel's traces to a figure, in the given subplot row."""


def tam_figure(analysis: Analysis, segment: int = 0) -> go.Figure:
    """Plot the attention from bottleneck tokens to video frames, and from audio frames to tokens.

    Args:
        analysis: The analysis to plot.
        segment: Index into `analysis.segments`.

    Raises:
        NothingToShow: The segment was scored without audio and without video, or has no
            internals.
    """
    segment_analysis = analysis.segments[segment]
    internals = segment_analysis.get_internals()
    model_input = segment_analysis.source.select_modalities(segment_analysis.modalities)
    video_frames, audio_frames, audio = model_input.video, model_input.audio, model_input.acoustics
    panels = []
    if video_frames:
        if video_frames.thumbnails:
            panels.append(_Panel("", 70, partial(_plot_thumbnails, video_frames)))
        plot_video_attention = partial(_plot_attention, video_frames.times, internals.gathered)
        panels.append(_Panel("Gathered from the face", 110, plot_video_attention))
    if audio_frames and audio:
        plot_audio_attention = partial(_plot_attention, audio_frames.times, internals.handed)
        panels += [
            _Panel("Handed to the voice", 110, plot_audio_attention),
            _Panel("Pitch", 70, partial(_plot_pitch, audio_frames)),
            _Panel("Waveform", 50, partial(_plot_waveform, audio)),
        ]
    if not panels:
        raise NothingToShow("TAM joins the face to the voice, and neither was used for this input.")
    if audio and model_input.words:
        panels.append(_Panel("", 80, partial(_plot_words, model_input.words)))
    height = sum(panel.height_pixels + _PANEL_GAP_PIXELS for panel in panels) + 60
    figure = make_subplots(
        len(panels),
        shared_xaxes=True,
        subplot_titles=[panel.title for panel in panels],
        row_heights=[panel.height_pixels for panel in panels],
        vertical_spacing=_PANEL_GAP_PIXELS / height,
    )
    for row, panel in enumerate(panels, 1):
        panel.plot(figure, row)
    if audio:
        margin_seconds = _get_thumbnail_width_seconds(video_frames) / 2 if video_frames else 0.0
        figure.update_xaxes(range=[audio.start - margin_seconds, audio.end + margin_seconds])
    figure.update_xaxes(title="Seconds", row=len(panels))
    return apply_layout(figure, height, showlegend=False)


def _plot_attention(
    frame_times: FloatArray, attention: FloatArray, figure: go.Figure, row: int
) -> None:
    """Add a heatmap of `attention`, of shape (tokens, frames)."""
    figure.add_heatmap(
        x=frame_times,
        y=build_token_labels(len(attention)),
        z=compute_relative_attention(attention),
        customdata=attention,
        **build_heatmap_options(figure, row),
        hovertemplate="%{y} at %{x:.1f} s: attention %{customdata:.4f}<extra></extra>",
        ygap=2,
        row=row,
        col=1,
    )
    figure.update_yaxes(autorange="reversed", dtick=1, row=row, col=1)


def _get_thumbnail_width_seconds(video_frames: FeatureFrames) -> float:
    return max(float(np.ptp(video_frames.times)) / _MAX_THUMBNAIL_COUNT, 0.2)


def _plot_thumbnails(video_frames: FeatureFrames, figure: go.Figure, row: int) -> None:
    stride = math.ceil(len(video_frames.times) / _MAX_THUMBNAIL_COUNT)
    sampled = slice(stride // 2, None, stride)
    times = video_frames.times[sampled]
    # Plotly omits a subplot that has no trace, together with its images.
    figure.add_scatter(x=times, y=[0], opacity=0, hoverinfo="skip", row=row, col=1)
    for seconds, thumbnail in zip(times.tolist(), video_frames.thumbnails[sampled], strict=True):
        figure.add_layout_image(
            source=Image.fromarray(thumbnail),
            x=seconds,
            y=1,
            sizex=_get_thumbnail_width_seconds(video_frames),
            sizey=1,
            xanchor="center",
            row=row,
            col=1,
        )
    figure.update_yaxes(visible=False, range=[0, 1], row=row, col=1)


def _plot_pitch(audio_frames: FeatureFrames, figure: go.Figure, row: int) -> None:
    # The audio features start with the prosody columns. Pitch is in octaves above the minimum.
    pitch_octaves, periodicity, log_energy = audio_frames.values[:, :3].T
    is_voiced = (periodicity > VOICING_THRESHOLD) & (log_energy > _MIN_VOICED_LOG_ENERGY)
    figure.add_scatter(
        x=audio_frames.times,
        y=np.where(is_voiced, MIN_PITCH_HZ * 2**pitch_octaves, np.nan),
        mode="lines+markers",
        line_color=ACCENT_COLOR,
        hovertemplate="%{y:.0f} Hz at %{x:.1f} s<extra></extra>",
        row=row,
        col=1,
    )
    figure.update_yaxes(ticksuffix=" Hz", nticks=3, row=row, col=1)


def _plot_waveform(audio: UtteranceAudio, figure: go.Figure, row: int) -> None:
    peaks = compute_peak_envelope(audio.waveform, _WAVEFORM_POINT_COUNT)
    times = np.linspace(audio.start, audio.end, _WAVEFORM_POINT_COUNT)
    figure.add_scatter(**build_band_options(times, -peaks, peaks), row=row, col=1)
    figure.update_yaxes(visible=False, row=row, col=1)


def _plot_words(words: tuple[Word, ...], figure: go.Figure, row: int) -> None:
    """Add each word over its time span, staggered on several lines so that labels don't overlap."""
    spans = np.array([(word.start, word.end) for word in words], float)
    figure.add_scatter(
        x=spans.mean(1),
        y=-(np.arange(len(words)) % _WORD_LINE_COUNT),
        error_x={
            "array": np.ptp(spans, axis=1) / 2,
            "color": ACCENT_COLOR,
            "width": 0,
            "thickness": 3,
        },
        text=[escape_label(word.text) for word in words],
        mode="text",
        textposition="top center",
        cliponaxis=False,
        hovertemplate="%{text} at %{x:.1f} s<extra></extra>",
        row=row,
        col=1,
    )
    figure.update_yaxes(visible=False, range=[0.8 - _WORD_LINE_COUNT, 0.3], row=row, col=1)
