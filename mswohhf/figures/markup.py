"""The Jinja environment, and the HTML fragments and explanatory text that views are built from.

`html_macros` and `classroom_macros` expose the macros of templates/fragments.html and
templates/classroom.html as functions. All of them escape their arguments.
"""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mswohhf.core.analysis import Analysis, SegmentAnalysis, format_signed, get_sentiment_label
from mswohhf.core.doubt import Doubt
from mswohhf.core.interlinear import align_interlinear
from mswohhf.core.segment import MODALITY_LABELS
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.figures import captions
from mswohhf.figures.attention import MAX_RELATIVE_ATTENTION, compute_relative_attention
from mswohhf.figures.style import (
    ACCENT_COLOR,
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    SENTIMENT_COLORSCALE,
    get_sentiment_color,
)
from mswohhf.teaching.degradation_search import DEGRADATION_KINDS

ATTENTION_SUPERVISION_NOTE = (
    "Unlike the paper's, this attention was taught where to look, on made-up clips."
)


def build_reading_guide(module_name: str, segment: SegmentAnalysis) -> str:
    """Explain how to read a module's figure, mentioning only the modalities that were used.

    Args:
        module_name: "MSWOM", "TAM and CAFM" or "FBAFM".
        segment: The segment that the figure shows.
    """
    has_text = "text" in segment.modalities
    has_video = "video" in segment.modalities
    has_text_and_audio = has_text and "audio" in segment.modalities
    is_supervised = bool(segment.internals and segment.internals.has_attention_supervision)
    conditions_by_sentence = {
        "MSWOM": {
            "Each bar is how much a word is doubted, and hatched bars are the sentiment words that "
            "MSWOM works on. A correction replaces the heard word. At a doubt, a gate decides how "
            "much of it gives way to the candidates, or to [MASK], a blank.": has_text
        },
        "TAM and CAFM": {
            "The face goes on only through four tokens, and TAM's rows show which frames each one "
            "gathers.": has_video,
            "CAFM's rows show which moments of the voice each word draws on.": has_text_and_audio,
            "A word is built to lean towards its own time.": has_text_and_audio and is_supervised,
            ATTENTION_SUPERVISION_NOTE: is_supervised and (has_video or has_text_and_audio),
        },
        "FBAFM": {
            "Each dot is the weight that this input gives one feature, and the band is that "
            "feature's usual range. Diamonds lie outside it.": True,
            "The weights were taught to fall on a block whose input is missing, and to rise on "
            "the second block with a marked tone or expression. Noise blurs a tone, and so "
            "lowers them.": is_supervised,
        },
    }[module_name]
    return " ".join(sentence for sentence, applies in conditions_by_sentence.items() if applies)


def describe_doubt_state(doubt: Doubt) -> str:
    """Describe the decision on a doubt and its confidence, as in "corrected, 98% sure"."""
    if doubt.is_accepted is None:
        state = "corrected" if doubt.is_corrected else "doubted"
    else:
        state = "accepted by you" if doubt.is_accepted else "rejected by you"
    if doubt.confidence is None:
        return state
    suffix = "" if doubt.is_corrected else f" of “{doubt.candidates[0].text}”"
    return f"{state}, {doubt.confidence:.0%} sure{suffix}"


def describe_doubt_effect(doubt: Doubt) -> str:
    """Describe what the text encoder receives in place of a doubt's words."""
    if doubt.mode == "rewritten":
        return "The model reads the correction in place of the heard words."
    if doubt.is_accepted is False:
        return "The model reads it as heard."
    if doubt.mode == "unused":
        return "Too doubtful to rewrite, and of another length, so the model reads it as heard."
    mask_weight = doubt.gate * doubt.mask_ratio
    description = (
        f"The model reads a blend: {doubt.gate - mask_weight:.0%} these candidates, "
        f"{1 - doubt.gate:.0%} the heard word and {mask_weight:.0%} [MASK], a blank."
    )
    if doubt.is_score_clamped:
        description += " That may weaken the score, and cannot turn it around."
    return description


def format_segment_label(analysis: Analysis, segment_index: int, *, with_score: bool = True) -> str:
    """Format a segment's label, as in "Utterance 2 at 0:07, score +1.4"."""
    segment = analysis.segments[segment_index]
    timestamp = ""
    if segment.start is not None:
        timestamp = f" at {int(segment.start // 60)}:{int(segment.start % 60):02}"
    label = f"Utterance {segment_index + 1}{timestamp}"
    return f"{label}, score {format_signed(segment.score)}" if with_score else label


template_environment = Environment(
    loader=PackageLoader("mswohhf.figures"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Templates use these keys, so renaming a Python function or constant does not affect them.
template_environment.filters |= {"signed": format_signed, "percent": "{:.0%}".format}
template_environment.globals |= {
    "align_interlinear": align_interlinear,
    "build_cafm_caption": captions.build_cafm_caption,
    "build_fbafm_caption": captions.build_fbafm_caption,
    "build_frame_ablation_caption": captions.build_frame_ablation_caption,
    "build_modality_effects_caption": captions.build_modality_effects_caption,
    "build_mswom_caption": captions.build_mswom_caption,
    "build_reading_guide": build_reading_guide,
    "build_tam_caption": captions.build_tam_caption,
    "compute_relative_attention": compute_relative_attention,
    "describe_doubt_effect": describe_doubt_effect,
    "describe_doubt_state": describe_doubt_state,
    "get_sentiment_label": get_sentiment_label,
    "format_segment_label": format_segment_label,
    "get_sentiment_color": get_sentiment_color,
    "ACCENT_COLOR": ACCENT_COLOR,
    "CORRECTION_METHODS": CORRECTION_METHODS,
    "DEGRADATION_KINDS": DEGRADATION_KINDS,
    "MAX_RELATIVE_ATTENTION": MAX_RELATIVE_ATTENTION,
    "MODALITY_LABELS": MODALITY_LABELS,
    "NEGATIVE_COLOR": NEGATIVE_COLOR,
    "POSITIVE_COLOR": POSITIVE_COLOR,
    "SENTIMENT_COLORSCALE": SENTIMENT_COLORSCALE,
}
html_macros: Any = template_environment.get_template("fragments.html").module
classroom_macros: Any = template_environment.get_template("classroom.html").module


def render_notebook_html(analysis: Analysis) -> str:
    """Render an analysis for a notebook, with no script and with CSS scoped to the fragment."""
    return template_environment.get_template("notebook.html").render(analysis=analysis)
