"""An interactive HTML view of a segment's audio, words, faces and attention on one time axis."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from PIL import Image

from mswohhf.core.analysis import Analysis, Effects, Internals
from mswohhf.core.doubt import apply_corrections
from mswohhf.core.errors import NothingToShow
from mswohhf.core.segment import FloatArray, Span, Word
from mswohhf.features import AUDIO_FRAME_SECONDS, FACE_FRAME_RATE
from mswohhf.figures import captions
from mswohhf.figures.attention import (
    NOTABLE_RELATIVE_ATTENTION,
    compute_relative_attention,
    compute_word_video_attention,
    convert_mask_to_spans,
    get_word_audio_attention,
)
from mswohhf.figures.markup import template_environment
from mswohhf.figures.style import compute_peak_envelope
from mswohhf.media.playback import encode_wav

MOMENTS_SCRIPT = Path(__file__).with_name("templates").joinpath("moments.js").read_text("utf-8")
MOMENTS_CSS = template_environment.get_template("moments.css").render()
_WAVEFORM_POINT_COUNT = 400  # The width of the SVG viewBox in moments.html.
_MAX_TICK_COUNT = 8
_TICK_INTERVALS_SECONDS = (0.5, 1, 2, 5, 10, 30, 60, 300)
_VIDEO_ONLY_MARGIN_SECONDS = 0.25


def moments_html(analysis: Analysis, segment: int = 0, effects: Effects | None = None) -> Markup:
    """Render the attention timeline as self-contained HTML, for a notebook or a web page.

    Args:
        analysis: The analysis to show.
        segment: Index into `analysis.segments`.
        effects: That segment's ablation effects. If given, the frame ablations are shown too.

    Raises:
        NothingToShow: The segment was scored without audio and without video, or has no
            internals.
    """
    markup = render_moments_markup(analysis, segment, effects)
    initializer = "initializeMoments(document.currentScript.previousElementSibling)"
    return Markup(
        f"<style>{MOMENTS_CSS}</style>{markup}<script>{MOMENTS_SCRIPT}\n{initializer}</script>"
    )


def render_moments_markup(
    analysis: Analysis, segment_index: int, effects: Effects | None, only_module: str = ""
) -> Markup:
    """Render the elements of `moments_html` without `MOMENTS_CSS` and `MOMENTS_SCRIPT`.

    Set `only_module` to "tam" or "cafm" to hide the other module's rows.
    """
    segment = analysis.segments[segment_index]
    model_input, _ = apply_corrections(
        segment.source.select_modalities(segment.modalities), segment.doubts
    )
    if not model_input.audio and not model_input.video:
        raise NothingToShow(
            "TAM and CAFM relate the words to the voice and the face, and neither was used."
        )
    internals, audio = segment.get_internals(), model_input.acoustics
    video_times = internals.video_times
    if audio:
        axis = _TimeAxis(float(audio.start), float(audio.end))
    else:
        axis = _TimeAxis(
            float(video_times[0] - _VIDEO_ONLY_MARGIN_SECONDS),
            float(video_times[-1] + _VIDEO_ONLY_MARGIN_SECONDS),
        )
    video_frame_seconds = 1 / FACE_FRAME_RATE
    if len(video_times) > 1:
        video_frame_seconds = float(np.median(np.diff(video_times)))
    thumbnails = model_input.video.thumbnails if model_input.video else ()
    markup = template_environment.get_template("moments.html").render(
        segment=segment,
        only_module=only_module,
        internals=internals,
        effects=effects,
        axis=axis,
        wav_base64=base64.b64encode(encode_wav(audio.waveform)).decode() if audio else None,
        waveform_points=_build_waveform_polygon(audio.waveform) if audio else None,
        audio_frames=axis.lay_out_frames(internals.audio_times, AUDIO_FRAME_SECONDS),
        video_frames=axis.lay_out_frames(video_times, video_frame_seconds),
        thumbnails=[_encode_jpeg_base64(thumbnail) for thumbnail in thumbnails],
        words=[
            _build_word_context(internals, index, word, axis)
            for index, word in enumerate(model_input.words)
        ],
    )
    return Markup(markup)


class _TimeAxis:
    """A mapping from seconds to horizontal CSS positions. moments.html calls its methods."""

    def __init__(self, start: float, end: float) -> None:
        self.start = start
        self.end = end

    def format_css_position(self, span: Span) -> str:
        """Return the `left` and `width` declarations of a time span, clipped to the axis."""
        left, right = (100 * np.interp(seconds, (self.start, self.end), (0, 1)) for seconds in span)
        return f"left:{left:.2f}%;width:{right - left:.2f}%"

    def lay_out_frames(
        self, center_times: FloatArray, frame_seconds: float
    ) -> list[tuple[float, str]]:
        """Return the center time and the CSS position of each frame."""
        half_frame = frame_seconds / 2
        return [
            (center, self.format_css_position((center - half_frame, center + half_frame)))
            for center in center_times.tolist()
        ]

    def compute_ticks(self) -> list[float]:
        """Return the times of the tick marks, at a round interval."""
        min_interval = (self.end - self.start) / _MAX_TICK_COUNT
        interval = next(
            (seconds for seconds in _TICK_INTERVALS_SECONDS if seconds >= min_interval),
            _TICK_INTERVALS_SECONDS[-1],
        )
        first, last = math.ceil(self.start / interval), int(self.end / interval)
        return [multiple * interval for multiple in range(first, last + 1)]


def _build_word_context(
    internals: Internals, word_index: int, word: Word, axis: _TimeAxis
) -> dict[str, Any]:
    """Build the template variables of one word's row."""
    audio_attention = compute_relative_attention(get_word_audio_attention(internals)[word_index])
    video_attention = compute_relative_attention(
        compute_word_video_attention(internals)[word_index]
    )
    word_span = None if word.start is None or word.end is None else (word.start, word.end)
    return {
        "text": internals.words[word_index],
        "css_position": axis.format_css_position(word_span) if word_span else None,
        "audio_attention": audio_attention,
        "token_attention": internals.word_attention[word_index, len(audio_attention) :].sum(),
        # moments.js reads these keys.
        "attention_targets": {
            "spans": convert_mask_to_spans(
                internals.audio_times, audio_attention >= NOTABLE_RELATIVE_ATTENTION
            ),
            "wordSpan": word_span,
            "videoFrames": np.flatnonzero(video_attention >= NOTABLE_RELATIVE_ATTENTION).tolist(),
        },
        "caption": captions.build_word_attention_caption(internals, word_index),
    }


def _build_waveform_polygon(waveform: FloatArray) -> str:
    """Return the `points` of an SVG polygon that outlines the waveform, with y from -1 to 1."""
    peaks = compute_peak_envelope(waveform, _WAVEFORM_POINT_COUNT)
    upper_edge = [(x + 0.5, peak) for x, peak in enumerate(peaks / max(peaks.max(), 1e-6))]
    lower_edge = [(x, -y) for x, y in reversed(upper_edge)]
    return " ".join(f"{x},{y:.2f}" for x, y in upper_edge + lower_edge)


def _encode_jpeg_base64(pixels: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    return base64.b64encode(buffer.getvalue()).decode()
