"""Figure captions, each a sentence that is computed from the values in the figure.

The captions of TAM, CAFM and FBAFM are empty for a segment without internals.
"""

from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from mswohhf.core.analysis import (
    FUSION_BLOCK_LABELS,
    Effects,
    Internals,
    SegmentAnalysis,
    format_signed,
)
from mswohhf.core.segment import MODALITY_LABELS, FloatArray, Modality, Span
from mswohhf.figures.attention import (
    NOTABLE_RELATIVE_ATTENTION,
    compute_relative_attention,
    compute_word_video_attention,
    convert_mask_to_spans,
    get_word_audio_attention,
)

_MIN_POLAR_PROBE_VALUE = 0.3
_MIN_NOTABLE_CHANGE = 0.02
_MAX_LISTED_SPANS = 3

_FrameIndex = int | slice | NDArray[np.bool_]


def build_mswom_caption(segment: SegmentAnalysis) -> str:
    """Name the word with the highest error score. Return "" if MSWOM scored no word."""
    error_scores = segment.correction_result.word_error_scores
    if not error_scores:
        return ""
    index = int(np.argmax(error_scores))
    prefix = f"“{segment.words[index].text}” is doubted most, at {error_scores[index]:.0%}"
    doubt = segment.find_doubt(index)
    if not doubt:
        return f"{prefix}, and is left as it is."
    if doubt.mode == "rewritten":
        return f"{prefix}, and the model reads “{doubt.candidates[0].text}” there."
    return f"{prefix}, and the model keeps {1 - doubt.gate:.0%} of it."


def build_blend_caption(segment: SegmentAnalysis) -> str:
    """Describe the doubt with the largest gate, preferring blended ones. Requires a doubt."""
    doubt = max(segment.doubts, key=lambda doubt: (doubt.mode == "blended", doubt.gate))
    return (
        f"The gate gives {doubt.gate:.0%} of “{segment.get_doubted_text(doubt)}” to other words, "
        f"and “{doubt.candidates[0].text}” leads among them."
    )


def build_tam_caption(segment: SegmentAnalysis) -> str:
    """Describe the video frame that TAM's bottleneck tokens attend to most."""
    if (internals := segment.internals) is None:
        return ""
    frame_count = len(internals.video_times)
    if frame_count == 0:
        return "No face was used, so the tokens have nothing to gather."
    if frame_count == 1:
        return "There is one frame of the face, so the tokens have no choice to make."
    relative_attention = compute_relative_attention(internals.attention_to("video"))
    peak_index = int(relative_attention.argmax())
    if relative_attention[peak_index] < NOTABLE_RELATIVE_ATTENTION:
        expression = _describe_probe(internals.expression, slice(None), "pleased", "displeased")
        suffix = f"; on the whole it looks {expression}" if expression else ""
        return f"The tokens read all {frame_count} frames of the face about evenly{suffix}."
    expression = _describe_probe(internals.expression, peak_index, "pleased", "displeased")
    suffix = f"; there it looks {expression}" if expression else ""
    return (
        f"The tokens read the face most at {internals.video_times[peak_index]:.1f} s, with "
        f"{relative_attention[peak_index]:.1f} times an even share{suffix}."
    )


def build_cafm_caption(segment: SegmentAnalysis) -> str:
    """Describe the span of audio that the words attend to most in CAFM."""
    if (internals := segment.internals) is None:
        return ""
    frame_times = internals.audio_times
    if not internals.words:
        return "No words were used, so nothing attends to the moments."
    if not len(frame_times):
        return "No voice was used, so the words have no moments to choose among."
    attention = internals.attention_to("audio")
    relative_attention = compute_relative_attention(attention)
    if relative_attention.max() < NOTABLE_RELATIVE_ATTENTION:
        return "Taken together, the words draw on all moments of the voice about evenly."
    start, end = max(
        convert_mask_to_spans(frame_times, relative_attention >= NOTABLE_RELATIVE_ATTENTION),
        key=lambda span: attention[_mask_frames_in_span(frame_times, span)].sum(),
    )
    mask = _mask_frames_in_span(frame_times, (start, end))
    overlapping_text = " ".join(
        word.text
        for word in segment.words
        if word.start is not None and word.end and word.start < end and word.end > start
    )
    quotation = f" (“{overlapping_text}”)" if overlapping_text else ""
    tone = _describe_probe(internals.tone, mask, "happy", "unhappy")
    suffix = f"; there the voice sounds {tone}" if tone else ""
    return (
        f"The words draw most on {start:.1f} to {end:.1f} s{quotation}, which gets "
        f"{attention[mask].sum():.0%} of their attention to the voice in "
        f"{mask.mean():.0%} of the time{suffix}."
    )


def build_word_attention_caption(internals: Internals, word_index: int) -> str:
    """List the audio spans and video frames that one of `internals.words` attends to."""
    targets = []
    if len(internals.audio_times):
        is_attended = (
            compute_relative_attention(get_word_audio_attention(internals)[word_index])
            >= NOTABLE_RELATIVE_ATTENTION
        )
        spans = convert_mask_to_spans(internals.audio_times, is_attended)
        listing = ", ".join(
            f"{start:.1f} to {end:.1f} s" for start, end in spans[:_MAX_LISTED_SPANS]
        )
        if len(spans) > _MAX_LISTED_SPANS:
            listing += " and elsewhere"
        targets.append(f"the voice at {listing}" if spans else "the whole voice evenly")
    if len(internals.video_times):
        is_attended = (
            compute_relative_attention(compute_word_video_attention(internals)[word_index])
            >= NOTABLE_RELATIVE_ATTENTION
        )
        listing = ", ".join(f"{seconds:.1f}" for seconds in internals.video_times[is_attended])
        targets.append(f"the face at {listing} s" if listing else "every frame of the face evenly")
    return f"“{internals.words[word_index]}” draws on {', and on '.join(targets)}."


def build_fbafm_caption(segment: SegmentAnalysis) -> str:
    """State FBAFM's mean weights, and the block that deviates most from its training mean."""
    if (internals := segment.internals) is None:
        return ""
    block_means = internals.feature_weights.mean(1)
    text_mean, audiovisual_mean, _ = block_means
    prefix = (
        f"The mean weight is {text_mean:.2f} on the words "
        f"and {audiovisual_mean:.2f} on the voice and face"
    )
    if segment.modalities == ("text",):
        return f"{prefix}, which were not used."
    if internals.usual_weights is None:
        return f"{prefix}."
    training_means, _ = internals.usual_weights
    deviations = block_means - training_means.mean(1)
    block_index = int(np.abs(deviations).argmax())
    deviation = deviations[block_index]
    if abs(deviation) < _MIN_NOTABLE_CHANGE:
        return f"{prefix}, which is about usual."
    direction = "more" if deviation > 0 else "less"
    block_label = FUSION_BLOCK_LABELS[block_index]
    return f"{prefix}; “{block_label}” gets {abs(deviation):.2f} {direction} than usual."


def build_modality_effects_caption(effects: Effects) -> str:
    """State each modality's contribution to the score."""
    prefix = f"The score of {format_signed(effects.score, 2)}"
    if len(effects.parts) == 1:
        (only_modality,) = effects.parts
        return f"{prefix} comes from the {_get_modality_label(only_modality)} alone."
    contributions = [
        f"{format_signed(contribution, 2)} from the {_get_modality_label(modality)}"
        for modality, contribution in effects.parts.items()
    ]
    return f"{prefix} is {', '.join(contributions[:-1])} and {contributions[-1]}."


def build_word_effects_caption(effects: Effects) -> str:
    """Name the word whose removal changes the score most. Return "" if none was ablated."""
    if not effects.without_word:
        return ""
    changes = [abs(score - effects.score) for _, score in effects.without_word]
    word, ablated_score = effects.without_word[changes.index(max(changes))]
    return (
        f"“{word}” matters most: without it, "
        f"{format_signed(effects.score, 2)} becomes {format_signed(ablated_score, 2)}."
    )


def build_frame_ablation_caption(effects: Effects, modality: Modality) -> str:
    """Compare removing the most attended frames with removing random frames.

    Returns:
        The caption, or "" if no frames of `modality` were ablated.
    """
    ablation = effects.without_frames.get(modality)
    if not ablation:
        return ""
    attended_change = abs(ablation.attended - effects.score)
    random_change = fmean(abs(score - effects.score) for score in ablation.others)
    if max(attended_change, random_change) < _MIN_NOTABLE_CHANGE:
        conclusion = "They hardly matter here."
    elif attended_change >= NOTABLE_RELATIVE_ATTENTION * random_change:
        conclusion = "The attention shows what matters."
    else:
        conclusion = "The attended frames matter little more than others, or less."
    return (
        f"Without the most attended fifth of the {_get_modality_label(modality)}, "
        f"{format_signed(effects.score, 2)} becomes {format_signed(ablation.attended, 2)}. "
        f"A random fifth moves it by {random_change:.2f}. {conclusion}"
    )


def _get_modality_label(modality: Modality) -> str:
    return MODALITY_LABELS[modality].lower()


def _mask_frames_in_span(frame_times: FloatArray, span: Span) -> NDArray[np.bool_]:
    start, end = span
    return (frame_times > start) & (frame_times < end)


def _describe_probe(
    probe_values: FloatArray | None, frames: _FrameIndex, positive_label: str, negative_label: str
) -> str:
    """Describe a probe's mean over `frames`. Return "" for a checkpoint without probes."""
    if probe_values is None:
        return ""
    mean = float(np.mean(probe_values[frames]))
    if abs(mean) < _MIN_POLAR_PROBE_VALUE:
        return f"flat ({format_signed(mean)})"
    return f"{negative_label if mean < 0 else positive_label} ({format_signed(mean)})"
