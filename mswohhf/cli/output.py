"""Terminal output that several commands share: errors, file contents and analyses.

Text from an input file passes through `replace_unprintable`, so that it cannot send escape
sequences to the terminal.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from mswohhf.core.analysis import (
    Effects,
    Failure,
    MethodComparison,
    SegmentAnalysis,
    get_sentiment_label,
)
from mswohhf.core.segment import RecognizerName
from mswohhf.evaluation.table_formats import replace_unprintable
from mswohhf.workbench.analysis_bundle import AnalysisBundle

RESUME_MESSAGE = "Interrupted. Run the same command again to resume."


def join_printable_lines(lines: Iterable[str]) -> str:
    """Join `lines` with newlines, replacing the unprintable characters in each."""
    return "\n".join(map(replace_unprintable, lines))


def print_error(message: str) -> None:
    """Print `message` to standard error, prefixed with the program's name."""
    print("mswohhf:", join_printable_lines(message.splitlines()), file=sys.stderr)


def print_bytes(content: bytes) -> None:
    """Write a file's UTF-8 `content` to standard output, whatever that stream's encoding is."""
    if sys.stdout.isatty():
        content = f"{join_printable_lines(content.decode().splitlines())}\n".encode()
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def format_json(result: AnalysisBundle | Failure, recognizer: RecognizerName | None = None) -> str:
    """Format a result as one line of JSON.

    Args:
        result: An analysis with its optional diagnostics, or a failure.
        recognizer: The name to add to a failure when several recognizers run. An analysis
            already has it.
    """
    if isinstance(result, Failure):
        return json.dumps(result.to_dict() | ({"recogniser": recognizer} if recognizer else {}))
    fields = result.analysis.to_dict()
    for segment, comparisons in zip(fields["segments"], result.method_comparisons, strict=False):
        segment["ladders"] = [comparison.to_dict() for comparison in comparisons]
    for segment, effects in zip(fields["segments"], result.effects, strict=False):
        segment["effects"] = effects.to_dict()
    return json.dumps(fields)


def format_result(
    result: AnalysisBundle | Failure, recognizer: RecognizerName | None = None
) -> str:
    """Format a result as plain text.

    Args:
        result: An analysis with its optional diagnostics, or a failure.
        recognizer: The name to show after the ID when several recognizers run.
    """
    recognizer_tag = f" [{recognizer}]" if recognizer else ""
    if isinstance(result, Failure):
        return replace_unprintable(f"{result.id}{recognizer_tag}: {result.error}")
    analysis = result.analysis
    sentiment = f"{analysis.score:+z.2f} {get_sentiment_label(analysis.score).lower()}"
    lines = [f"{analysis.id}{recognizer_tag}: {sentiment} (from {', '.join(analysis.modalities)})"]
    for index, segment in enumerate(analysis.segments):
        if len(analysis.segments) > 1:
            span = "" if segment.start is None else f"{segment.start:.1f}-{segment.end:.1f} s  "
            lines.append(f"  {span}{segment.score:+z.2f}  {segment.text}")
        elif segment.text:
            lines.append(f"  {segment.text}")
        comparisons = result.method_comparisons[index] if result.method_comparisons else ()
        details = [*_format_doubts(segment, comparisons)]
        if result.effects:
            details += _format_effects(segment, result.effects[index])
        lines += (f"    {line}" for line in details)
    if analysis.is_score_changed_by_correction:
        lines.append(f"  Without correction: {analysis.uncorrected_score:+z.2f}")
    lines += (f"  Note: {note}" for note in analysis.notes)
    return join_printable_lines(lines)


def _format_doubts(
    segment: SegmentAnalysis, comparisons: Sequence[MethodComparison]
) -> Iterator[str]:
    """Yield a line for each doubt, followed by its method comparison if there is one."""
    for doubt, comparison in zip_longest(segment.doubts, comparisons):
        candidate = doubt.candidates[0]
        action = "corrected to" if doubt.is_corrected else "doubted: perhaps"
        source = ", as Parakeet heard it" if candidate.is_secondary_hypothesis else ""
        yield (
            f"'{segment.get_doubted_text(doubt)}' {action} '{candidate.text}'"
            f"{_format_confidence(doubt.confidence)}{source}"
        )
        if comparison:
            yield from _format_method_comparison(comparison)


def _format_method_comparison(comparison: MethodComparison) -> Iterator[str]:
    for method, decision in comparison.opinions.items():
        confidence = _format_confidence(decision.confidence)
        choice = f" Best: '{decision.choice}'{confidence}." if decision.choice else ""
        score = comparison.scores[method]
        yield f"  {method:11} {score:+z.2f} {decision.action}.{choice} {decision.reason}"


def _format_effects(segment: SegmentAnalysis, effects: Effects) -> list[str]:
    from mswohhf.figures import captions  # Plotly is slow to import.

    lines = [
        captions.build_modality_effects_caption(effects),
        captions.build_word_effects_caption(effects),
    ]
    if segment.internals:
        lines += [
            f"TAM: {captions.build_tam_caption(segment)}",
            captions.build_frame_ablation_caption(effects, "video"),
            f"CAFM: {captions.build_cafm_caption(segment)}",
            captions.build_frame_ablation_caption(effects, "audio"),
            f"FBAFM: {captions.build_fbafm_caption(segment)}",
        ]
    return [line for line in lines if line]


def _format_confidence(confidence: float | None) -> str:
    return "" if confidence is None else f" ({confidence:.0%})"
