"""`Record`: one row's prediction, its diagnostics, and the likely cause of its error."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from mswohhf.core.alignment import (
    WordAlignment,
    WordEdit,
    apply_edits,
    count_corrections,
    find_word_edits,
)
from mswohhf.core.lexicon import has_sentiment_word
from mswohhf.core.text import (
    normalize_text,
    normalize_word,
    split_words,
    transfer_case_and_punctuation,
)
from mswohhf.media.items import find_speaker

ERROR_CAUSES = (
    "Correction hurt",
    "Correction helped",
    "Negation lost",
    "Sentiment word misheard",
    "Right on the true text, wrong as heard",
    "Wrong on the true text too",
    "Better as heard, by luck",
    "Modalities disagree",
    "No likely cause",
)
"""A row is assigned the first cause that applies."""
POLARITIES = ("Negative", "Neutral", "Positive")

_MAX_UNSPLIT_ERROR_WORDS = 2
_NEGATIVE_CONTRACTION = re.compile(r"\b[a-z]+n['\u2019]t\b")
_MIN_ERROR_CHANGE = 0.1
_MIN_POLAR_SCORE = 0.25
_LARGE_ERROR = 1.0


def classify_polarity(score: float) -> str:
    """Return the element of `POLARITIES` for `score`. Neutral is from -0.5 to 0.5."""
    return POLARITIES[1 + (score > 0.5) - (score < -0.5)]


def compute_content_key(text: str) -> str:
    """Hash the text of a row without an id. Notes are stored under it: the formula is fixed."""
    return f"text#{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"


class WordError(NamedTuple):
    """One ASR error: some reference words, and the hypothesis words that replaced them."""

    reference: str
    hypothesis: str
    involves_sentiment: bool
    is_repaired: bool


@dataclass(frozen=True)
class Record:
    """One scored row of a run. A new field also needs a key in `RecordSchema`."""

    id: str
    hypothesis: str
    score: float
    uncorrected_score: float
    corrections: tuple[WordEdit, ...] = ()
    label: float | None = None
    reference: str | None = None
    reference_score: float | None = None
    """The reference text's score with the same audio and video, which isolates ASR errors."""
    text_only_score: float | None = None
    """The score from the text alone. None unless the row is a clip."""
    audiovisual_score: float | None = None
    """The score from the audio and video alone. None unless the row is a clip."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The row's other cells in the input table."""
    recognizer: str = ""
    """The recognizer that the run requested, even if this row's text was given."""
    file: str | None = None
    sha256: str | None = None
    start: float | None = None
    end: float | None = None
    content_key: str | None = None
    """The hash of the text, for a row whose id is only its number in a table."""
    cache_key: str = ""
    """A hash of everything that its analysis depends on."""
    is_in_training_set: bool = False
    """Whether the checkpoint was trained on a row with this id."""
    is_face_model_missing: bool = False
    """Whether the face model failed to load, in which case the result is not reused."""

    # Precomputed by `compute_derived_fields`, so that 10,000 rows filter interactively.
    corrected_text: str = ""
    word_count: int = 0
    reference_word_count: int = 0
    word_error_count: int = 0
    has_lost_negation: bool = False
    has_lost_sentiment_word: bool = False
    word_error_details: tuple[WordError, ...] = ()
    search_text: str = ""

    def compute_derived_fields(self, corrected_text: str | None = None) -> Record:
        """Return a copy with the corrected text, search text and word error statistics filled in.

        Args:
            corrected_text: The corrected transcript. By default, it is built from `corrections`.
        """
        if corrected_text is None:
            corrected_text = self._build_corrected_text()
        hypothesis = normalize_text(self.hypothesis)
        reference = normalize_text(self.reference or "")
        corrected = apply_edits(hypothesis, self.corrections)
        record = replace(
            self,
            corrected_text=corrected_text,
            word_count=len(hypothesis),
            search_text=" \n ".join(
                dict.fromkeys(map(" ".join, (hypothesis, corrected, reference)))
            ),
        )
        if not reference:
            return record
        counts = count_corrections(hypothesis, reference, self.corrections)
        return replace(
            record,
            reference_word_count=counts.reference_word_count,
            word_error_count=counts.word_error_count,
            has_lost_negation=counts.lost_negation_count > counts.restored_negation_count,
            has_lost_sentiment_word=counts.sentiment_error_count > counts.fix_count,
            word_error_details=_find_word_errors(
                WordAlignment(hypothesis, reference),
                WordAlignment(corrected, reference),
                f"{self.hypothesis} {self.reference}",
            ),
        )

    def _build_corrected_text(self) -> str:
        written_words = split_words(self.hypothesis)
        edits = [
            replace(
                edit,
                words=(
                    transfer_case_and_punctuation(
                        " ".join(written_words[edit.start : edit.stop]), " ".join(edit.words)
                    ),
                ),
            )
            for edit in self.corrections
        ]
        return " ".join(apply_edits(written_words, edits))

    @property
    def key(self) -> str:
        """The key of its notes, which also pairs it with a row of another run."""
        return self.content_key or self.id

    @property
    def speaker(self) -> str | None:
        return find_speaker(self.columns)

    @property
    def absolute_error(self) -> float | None:
        return None if self.label is None else abs(self.score - self.label)

    @property
    def added_error(self) -> float | None:
        """The absolute error after correction, minus that of the reference text."""
        if self.label is None or self.reference_score is None:
            return None
        return abs(self.score - self.label) - abs(self.reference_score - self.label)

    @property
    def word_error_rate(self) -> float | None:
        return (
            self.word_error_count / self.reference_word_count if self.reference_word_count else None
        )

    @property
    def polarities(self) -> tuple[str, str] | None:
        """The polarities of the label and of the score."""
        if self.label is None:
            return None
        return classify_polarity(self.label), classify_polarity(self.score)

    def get_scored_texts(self) -> dict[str, tuple[str, float | None]]:
        """Return the available reference, hypothesis and corrected texts, with their scores."""
        texts: dict[str, tuple[str, float | None]] = {}
        if self.reference is not None:
            texts["Said"] = self.reference, self.reference_score
        texts["Heard"] = self.hypothesis, self.uncorrected_score
        if self.corrections:
            texts["Corrected"] = self.corrected_text, self.score
        return texts

    @cached_property
    def cause(self) -> str:
        """The first of `ERROR_CAUSES` that applies. docs/workbench.md defines them."""
        label, error, added_error = self.label, self.absolute_error or 0.0, self.added_error
        gain = 0.0 if label is None else abs(self.uncorrected_score - label) - error
        text_score, audiovisual_score = self.text_only_score or 0, self.audiovisual_score or 0
        conditions = (
            gain < -_MIN_ERROR_CHANGE,
            gain > _MIN_ERROR_CHANGE,
            self.has_lost_negation,
            self.has_lost_sentiment_word,
            added_error is not None
            and error - added_error < _LARGE_ERROR
            and (added_error > _MIN_ERROR_CHANGE or error >= _LARGE_ERROR),
            added_error is not None
            and error - added_error >= _LARGE_ERROR
            and error >= _LARGE_ERROR,
            added_error is not None
            and (added_error < -_MIN_ERROR_CHANGE or error - added_error >= _LARGE_ERROR),
            text_score * audiovisual_score < 0
            and min(abs(text_score), abs(audiovisual_score)) >= _MIN_POLAR_SCORE
            and abs(text_score - audiovisual_score) >= _LARGE_ERROR,
            True,
        )
        return ERROR_CAUSES[conditions.index(True)]


def _find_word_errors(
    uncorrected: WordAlignment, corrected: WordAlignment, original_text: str
) -> tuple[WordError, ...]:
    """List the ASR errors.

    Args:
        uncorrected: The alignment of the hypothesis with the reference.
        corrected: The alignment of the corrected text with the reference.
        original_text: Unnormalized text, from which the apostrophes of contractions are restored.
    """
    contractions = {
        normalize_word(word): word for word in _NEGATIVE_CONTRACTION.findall(original_text.lower())
    }
    errors, offset = [], 0
    for hypothesis, reference in uncorrected.blocks:
        edits = [WordEdit(0, len(reference), tuple(hypothesis))] * (hypothesis != reference)
        if edits and max(len(hypothesis), len(reference)) > _MAX_UNSPLIT_ERROR_WORDS:
            edits = _split_error_block(reference, hypothesis) or edits
        for edit in edits:
            replaced_words = reference[edit.start : edit.stop]
            is_repaired = bool(replaced_words) and corrected.matched_indices.issuperset(
                range(offset + edit.start, offset + edit.stop)
            )
            reference_text, hypothesis_text = (
                " ".join(contractions.get(word, word) for word in words)
                for words in (replaced_words, edit.words)
            )
            involves_sentiment = has_sentiment_word([*replaced_words, *edit.words])
            errors.append(
                WordError(reference_text, hypothesis_text, involves_sentiment, is_repaired)
            )
        offset += len(reference)
    return tuple(errors)


def _split_error_block(reference: Sequence[str], hypothesis: Sequence[str]) -> list[WordEdit]:
    """Split a long block of errors where its characters align.

    Sentiment words that no resulting edit covers are reported as deletions.
    """
    edits = find_word_edits(reference, hypothesis)
    covered_indices = {index for edit in edits for index in range(edit.start, edit.stop)}
    deleted_indices = (
        index
        for index, word in enumerate(reference)
        if index not in covered_indices and word not in hypothesis and has_sentiment_word([word])
    )
    return [*edits, *(WordEdit(index, index + 1, ()) for index in deleted_indices)]
