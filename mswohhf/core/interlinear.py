"""Interlinear layout of several transcripts of one utterance, in their original spelling."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from mswohhf.core.alignment import canonicalize_words
from mswohhf.core.text import normalize_word, split_words

DELETION_MARK = "\u2205"


class DiffSpan(NamedTuple):
    """Consecutive words of one text, and whether they differ from the reference."""

    text: str
    """`DELETION_MARK` where the reference has words and this text has none."""
    is_different: bool


Cell = list[DiffSpan]
"""The content of one text in one column."""


class _AlignedSpan(NamedTuple):
    """The part of a text that is aligned with the words `[start:stop]` of the reference."""

    start: int
    stop: int
    content: DiffSpan


def align_interlinear(texts: Sequence[str]) -> list[list[Cell]]:
    """Align texts in columns, and mark where each differs from the first, the reference.

    Returns:
        Cells, indexed as `[column][text]`.
    """
    reference, *hypotheses = map(split_words, texts)
    alignments = [_align_spans(reference, hypothesis) for hypothesis in hypotheses]
    common_boundaries = set(range(len(reference) + 1))
    for spans in alignments:
        common_boundaries &= {0, *(span.stop for span in spans)}
    boundaries = sorted(common_boundaries)
    # Even columns hold insertions at a boundary. Odd columns hold the words between boundaries.
    columns: list[list[Cell]] = [[[] for _ in texts] for _ in range(2 * len(boundaries) - 1)]
    for index, (start, stop) in enumerate(pairwise(boundaries)):
        columns[2 * index + 1][0].append(DiffSpan(" ".join(reference[start:stop]), False))
    for text_index, spans in enumerate(alignments, 1):
        for span in spans:
            column_index = 2 * bisect_right(boundaries, span.start) - 1
            if span.start == span.stop and span.start in common_boundaries:
                column_index -= 1
            columns[column_index][text_index].append(span.content)
    return [column for column in columns if any(column)]


def format_interlinear_lines(
    texts: Mapping[str, str], width: int
) -> list[tuple[str, list[DiffSpan]]]:
    """Lay out aligned texts for a monospaced font, wrapped at `width` characters.

    Args:
        texts: The texts by name. The first is the reference.
        width: Maximum line length.

    Returns:
        A name and the padded spans for each line. Each wrapped block has one line for each text.
    """
    blocks: list[list[list[DiffSpan]]] = []
    line_width = 0
    for column in align_interlinear(list(texts.values())):
        for subcolumn in _split_column(column, width):
            cell_widths = [_measure_cell(cell) for cell in subcolumn]
            column_width = max(cell_widths)
            line_width += column_width
            if not blocks or line_width > width:
                blocks.append([[] for _ in texts])
                line_width = column_width
            for line, cell, cell_width in zip(blocks[-1], subcolumn, cell_widths, strict=True):
                for span in cell:
                    line += (span, DiffSpan(" ", False))
                line.append(DiffSpan(" " * (column_width - cell_width), False))
    return [named_line for block in blocks for named_line in zip(texts, block, strict=True)]


def _measure_cell(cell: Cell) -> int:
    """Return the width of `cell` in characters, with a space after each span."""
    return sum(len(span.text) + 1 for span in cell)


def _split_column(column: list[Cell], width: int) -> list[list[Cell]]:
    """Split a column at word boundaries into columns of at most `width` characters."""
    if all(_measure_cell(cell) <= width for cell in column):
        return [column]
    subcolumns: list[list[Cell]] = []
    for text_index, cell in enumerate(column):
        subcolumn_index = used_width = 0
        for word in (
            DiffSpan(text, span.is_different) for span in cell for text in span.text.split()
        ):
            used_width += len(word.text) + 1
            if used_width > width:
                subcolumn_index, used_width = subcolumn_index + 1, len(word.text) + 1
            while len(subcolumns) <= subcolumn_index:
                subcolumns.append([[] for _ in column])
            subcolumns[subcolumn_index][text_index].append(word)
    return subcolumns


def _align_spans(reference: Sequence[str], hypothesis: Sequence[str]) -> list[_AlignedSpan]:
    """Align written words: one span for each matching word, and one for each differing run."""
    canonical_reference, reference_sources = canonicalize_words(
        [normalize_word(word) for word in reference]
    )
    canonical_hypothesis, hypothesis_sources = canonicalize_words(
        [normalize_word(word) for word in hypothesis]
    )
    reference_boundaries = _map_boundaries(reference_sources)
    hypothesis_boundaries = _map_boundaries(hypothesis_sources)
    matches = Levenshtein.editops(canonical_reference, canonical_hypothesis).as_matching_blocks()
    split_points = {(0, 0), (len(canonical_reference), len(canonical_hypothesis))} | {
        (match.a + offset, match.b + offset)
        for match in matches
        for offset in range(match.size + 1)
        if match.a + offset in reference_boundaries and match.b + offset in hypothesis_boundaries
    }
    spans = []
    for (reference_start, start), (reference_stop, stop) in pairwise(sorted(split_points)):
        text = " ".join(hypothesis[hypothesis_boundaries[start] : hypothesis_boundaries[stop]])
        is_different = (
            canonical_reference[reference_start:reference_stop] != canonical_hypothesis[start:stop]
        )
        spans.append(
            _AlignedSpan(
                reference_boundaries[reference_start],
                reference_boundaries[reference_stop],
                DiffSpan(text or DELETION_MARK, is_different),
            )
        )
    return spans


def _map_boundaries(source_indices: Sequence[list[int]]) -> dict[int, int]:
    """Map each boundary between canonical words to that between written words, if there is one.

    `source_indices` is the second result of `canonicalize_words`.
    """
    boundaries = {
        index: sources[0]
        for index, sources in enumerate(source_indices)
        if index == 0 or sources[0] > source_indices[index - 1][-1]
    }
    boundaries[len(source_indices)] = source_indices[-1][-1] + 1 if source_indices else 0
    return boundaries
