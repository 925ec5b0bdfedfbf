"""Word alignment of an ASR hypothesis with its reference, and counts of errors and corrections.

Words are normalized (see `core.text`) throughout this module.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise

from rapidfuzz.distance import Indel, Levenshtein

from mswohhf.core.lexicon import NEGATIONS, get_sentiment_words
from mswohhf.core.text import flatten_words

# Spellings of the same speech that differ in word count.
_EXPANSIONS = {
    "gonna": "going to",
    "wanna": "want to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "alright": "all right",
    "cannot": "can not",
}
_MAX_INSERTED_WORDS = 2


@dataclass(frozen=True)
class WordEdit:
    """A replacement of the span `[start:stop]` of a word sequence by `words`."""

    start: int
    stop: int
    words: tuple[str, ...]


class WordAlignment:
    """A minimum-edit-distance alignment of a hypothesis with a reference.

    Attributes:
        reference: The reference after `canonicalize_words`.
        error_count: Number of substitutions, deletions and insertions.
        error_indices: Indices into the hypothesis of the substituted and inserted words.
        matched_indices: Indices into `self.reference` of the correctly recognized words.
        substituted_indices: Indices into `self.reference` of the substituted words.
        blocks: Pairs of hypothesis words and reference words, in order. Matching and differing
            blocks alternate.
    """

    def __init__(self, hypothesis: Sequence[str], reference: Sequence[str]) -> None:
        canonical_hypothesis, source_indices = canonicalize_words(hypothesis)
        self.reference, _ = canonicalize_words(reference)
        operations = Levenshtein.editops(canonical_hypothesis, self.reference)
        self.error_count = len(operations)
        self.error_indices: set[int] = set()
        self.matched_indices: set[int] = set()
        self.substituted_indices = {
            operation.dest_pos for operation in operations if operation.tag == "replace"
        }
        self.blocks: list[tuple[list[str], list[str]]] = []
        hypothesis_index = reference_index = 0
        for match in operations.as_matching_blocks():
            self.error_indices.update(*source_indices[hypothesis_index : match.a])
            differing = (
                canonical_hypothesis[hypothesis_index : match.a],
                self.reference[reference_index : match.b],
            )
            hypothesis_index, reference_index = match.a + match.size, match.b + match.size
            matching = self.reference[match.b : reference_index]
            self.blocks += [block for block in (differing, (matching, matching)) if any(block)]
            self.matched_indices.update(range(match.b, reference_index))


def canonicalize_words(words: Sequence[str]) -> tuple[list[str], list[list[int]]]:
    """Split phrases into single words, and map variants such as "gonna" or "o k" to one spelling.

    Returns:
        The canonical words, and for each the indices into `words` that it derives from.
    """
    canonical_words: list[str] = []
    source_indices: list[list[int]] = []
    for index, word in enumerate(words):
        if word == "k" and canonical_words[-1:] == ["o"]:
            canonical_words[-1] = "okay"
            source_indices[-1].append(index)
            continue
        for canonical_word in flatten_words(_EXPANSIONS.get(part, part) for part in word.split()):
            canonical_words.append(canonical_word)
            source_indices.append([index])
    return canonical_words, source_indices


def map_unchanged_indices(original: Sequence[str], edited: Sequence[str]) -> dict[int, int]:
    """Map the index in `original` of each unchanged word to its index in `edited`."""
    matches = Indel.editops(original, edited).as_matching_blocks()
    return {match.a + offset: match.b + offset for match in matches for offset in range(match.size)}


def apply_edits(words: Sequence[str], edits: Sequence[WordEdit]) -> list[str]:
    """Return `words` with non-overlapping edits applied. All spans index the unedited `words`."""
    edited = list(words)
    for edit in sorted(edits, key=lambda edit: -edit.start):
        edited[edit.start : edit.stop] = edit.words
    return edited


def find_word_edits(source: Sequence[str], target: Sequence[str]) -> list[WordEdit]:
    """Find the narrowest substitutions that turn one hypothesis into another.

    The two are aligned by character, and split wherever both have a word boundary. Pure insertions
    and deletions are ignored, except for the insertion of a negation. That edit includes the next
    word of `source`, or else its last word, so that its span is not empty.

    Returns:
        Edits whose spans index `source`, in order.
    """
    source_text, target_text = (
        " ".join(word.replace(" ", "") for word in words) for words in (source, target)
    )
    boundaries = [
        (
            source_text.count(" ", 0, match.a + offset) + 1,
            target_text.count(" ", 0, match.b + offset) + 1,
        )
        for match in Levenshtein.editops(source_text, target_text).as_matching_blocks()
        for offset in range(match.size)
        if source_text[match.a + offset] == " "
    ]
    edits = []
    for (start, target_start), (stop, target_stop) in pairwise(
        [(0, 0), *boundaries, (len(source), len(target))]
    ):
        while start < stop and target_start < target_stop and source[start] == target[target_start]:
            start, target_start = start + 1, target_start + 1
        while (
            start < stop
            and target_start < target_stop
            and source[stop - 1] == target[target_stop - 1]
        ):
            stop, target_stop = stop - 1, target_stop - 1
        replacement = target[target_start:target_stop]
        if start < stop and replacement:
            edits.append(WordEdit(start, stop, tuple(replacement)))
        elif (
            source
            and len(replacement) <= _MAX_INSERTED_WORDS
            and not NEGATIONS.isdisjoint(replacement)
        ):
            edits.append(_create_insertion(source, start, replacement))
    return edits


def _create_insertion(source: Sequence[str], index: int, words: Sequence[str]) -> WordEdit:
    """Express an insertion before `source[index]` as the replacement of an adjacent word."""
    if index < len(source):
        return WordEdit(index, index + 1, (*words, source[index]))
    return WordEdit(index - 1, index, (source[-1], *words))


def is_exact_correction(
    edit: WordEdit, hypothesis: Sequence[str], reference: Sequence[str], before: WordAlignment
) -> bool:
    """Return whether `edit` lowers the error count and every word that it writes is correct.

    `before` is the alignment of the unedited `hypothesis` with `reference`.
    """
    after = WordAlignment(apply_edits(hypothesis, [edit]), reference)
    edited_indices = range(edit.start, edit.start + len(edit.words))
    return after.error_count < before.error_count and after.error_indices.isdisjoint(edited_indices)


@dataclass(frozen=True)
class CorrectionCounts:
    """Counts of ASR errors and of the outcomes of corrections. Instances can be summed."""

    reference_word_count: int = 0
    word_error_count: int = 0
    """Substitutions, deletions and insertions before correction."""
    hypothesis_word_count: int = 0
    changed_word_count: int = 0
    """Hypothesis words that corrections replaced."""
    sentiment_error_count: int = 0
    """Sentiment words of the reference that the recognizer substituted."""
    fix_count: int = 0
    """Sentiment errors that corrections repaired."""
    lost_negation_count: int = 0
    """Negations of the reference that the hypothesis lacks."""
    restored_negation_count: int = 0
    correction_count: int = 0
    exact_correction_count: int = 0
    """Corrections that satisfy `is_exact_correction`."""
    break_count: int = 0
    """Inexact corrections that changed a correctly recognized word."""

    def __add__(self, other: CorrectionCounts) -> CorrectionCounts:
        return CorrectionCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def count_corrections(
    hypothesis: Sequence[str], reference: Sequence[str], edits: Sequence[WordEdit]
) -> CorrectionCounts:
    """Count the errors of `hypothesis`, and the outcomes of applying the corrections `edits`."""
    before = WordAlignment(hypothesis, reference)
    after = WordAlignment(apply_edits(hypothesis, edits), reference)
    sentiment_error_indices = {
        index
        for index in before.substituted_indices
        if before.reference[index] in get_sentiment_words()
    }
    negation_indices = {index for index, word in enumerate(before.reference) if word in NEGATIONS}
    lost_negation_indices = negation_indices - before.matched_indices
    inexact_edits = [
        edit for edit in edits if not is_exact_correction(edit, hypothesis, reference, before)
    ]
    return CorrectionCounts(
        reference_word_count=len(before.reference),
        word_error_count=before.error_count,
        hypothesis_word_count=len(hypothesis),
        changed_word_count=sum(edit.stop - edit.start for edit in edits),
        sentiment_error_count=len(sentiment_error_indices),
        fix_count=len(sentiment_error_indices & after.matched_indices),
        lost_negation_count=len(lost_negation_indices),
        restored_negation_count=len(lost_negation_indices & after.matched_indices),
        correction_count=len(edits),
        exact_correction_count=len(edits) - len(inexact_edits),
        break_count=sum(
            not before.error_indices.issuperset(range(edit.start, edit.stop))
            for edit in inexact_edits
        ),
    )
