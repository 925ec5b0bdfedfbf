"""Word and phone confusion statistics, counted on ASR hypotheses aligned with their references.

The keys of the counts are stored in `counts.json.gz` and `folds.json.gz`:

    "REFERENCE>HYPOTHESIS"  The reference phrase was recognized as the hypothesis phrase.
    "WORD>"                 The reference word was missed.
    ">WORD"                 The hypothesis word was wrong.
    "=WORD"                 The word was recognized correctly.
    "/RH"                   Phone R was recognized as phone H. A space stands for no phone.
    "/R"                    Phone R occurred in a confused reference phrase.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from mswohhf.core.alignment import WordAlignment, find_word_edits
from mswohhf.correction.ngrams import Counts
from mswohhf.correction.pronunciation import encode_phrase

_MAX_PHRASE_WORDS = 2
_MAX_REFERENCES = 6
_NO_PHONE = " "
# Pseudo-counts: an unseen word is assumed to be wrong, or missed, one time in four.
_ERROR_PSEUDO_COUNT = 0.5
_CORRECT_PSEUDO_COUNT = 1.5
_PHONE_PSEUDO_COUNT = 40


def count_confusions(utterances: Iterable[tuple[list[str], Iterable[list[str]]]]) -> Counts:
    """Count recognition errors, under the keys that the module docstring lists.

    Args:
        utterances: For each, the normalized reference and its normalized hypotheses. A key that
            several hypotheses of one utterance share is counted once.
    """
    counts: Counter[str] = Counter()
    for reference, hypotheses in utterances:
        keys = {key for words in hypotheses for key in _generate_word_keys(reference, words)}
        counts.update(keys)
        for key in keys:
            reference_phrase, _, hypothesis_phrase = key.partition(">")
            if reference_phrase and hypothesis_phrase:
                counts.update(f"/{phone}" for phone in _get_phones(reference_phrase))
                counts.update(_list_phone_edit_keys(reference_phrase, hypothesis_phrase))
    return dict(sorted(counts.items()))


def _generate_word_keys(reference: list[str], hypothesis: list[str]) -> Iterator[str]:
    error_indices = WordAlignment(hypothesis, reference).error_indices
    for index, word in enumerate(hypothesis):
        yield f">{word}" if index in error_indices else f"={word}"
    for edit in find_word_edits(hypothesis, reference):
        if error_indices.isdisjoint(range(edit.start, edit.stop)):
            continue  # A spelling variant is not an error.
        span_words = hypothesis[edit.start : edit.stop]
        yield from (f"{word}>" for word in edit.words if word not in span_words)
        if max(len(span_words), len(edit.words)) <= _MAX_PHRASE_WORDS:
            yield f"{' '.join(edit.words)}>{' '.join(span_words)}"
        if len(span_words) == len(edit.words):
            for reference_word, hypothesis_word in zip(edit.words, span_words, strict=True):
                if reference_word != hypothesis_word:
                    yield f"{reference_word}>{hypothesis_word}"


def _get_phones(phrase: str) -> str:
    """Return one character for each phone, without the characters for the phone groups."""
    return encode_phrase(phrase)[1::2]


def _list_phone_edit_keys(reference: str, hypothesis: str) -> list[str]:
    reference_phones, hypothesis_phones = _get_phones(reference), _get_phones(hypothesis)
    return [
        "/"
        + (_NO_PHONE if edit.tag == "insert" else reference_phones[edit.src_pos])
        + (_NO_PHONE if edit.tag == "delete" else hypothesis_phones[edit.dest_pos])
        for edit in Levenshtein.editops(reference_phones, hypothesis_phones)
    ]


class ConfusionModel:
    """Smoothed error statistics from the output of `count_confusions`."""

    def __init__(self, counts: Counts) -> None:
        self._counts = Counter(counts)
        self._references: dict[str, list[str]] = defaultdict(list)
        for key in counts:
            reference, _, hypothesis = key.partition(">")
            if hypothesis and reference[:1].isalpha():
                self._references[hypothesis].append(reference)
        # An insertion can occur at any phone, so its denominator is the total phone count.
        phone_count = sum(count for key, count in counts.items() if key[0] == "/" and len(key) == 2)
        self._counts[f"/{_NO_PHONE}"] = phone_count

    def get_frequent_references(self, hypothesis: str) -> list[str]:
        """Return the phrases most often misrecognized as `hypothesis`, most frequent first."""
        references = sorted(
            self._references.get(hypothesis, ()),
            key=lambda reference: -self.get_confusion_count(reference, hypothesis),
        )
        return references[:_MAX_REFERENCES]

    def get_confusion_count(self, reference: str, hypothesis: str) -> int:
        """Return how often the phrase `reference` was recognized as `hypothesis`."""
        return self._counts.get(f"{reference}>{hypothesis}", 0)

    def get_correct_count(self, word: str) -> int:
        """Return how often `word` was recognized correctly."""
        return self._counts[f"={word}"]

    def compute_error_log_odds(self, word: str) -> float:
        """Compute the log-odds that `word` is wrong where a recognizer outputs it."""
        return self._compute_log_odds(self._counts[f">{word}"], word)

    def compute_miss_log_odds(self, words: Sequence[str]) -> float:
        """Compute the highest log-odds that one of `words` is misrecognized where it is spoken."""
        return max(self._compute_log_odds(self._counts[f"{word}>"], word) for word in words)

    def score_phone_edits(self, reference: str, hypothesis: str) -> float:
        """Compute the log-probability of the phone edits from `reference` to `hypothesis`."""
        counts = self._counts
        # The first two characters of an edit's key are the key of its reference phone.
        return sum(
            math.log((counts[key] + 1) / (counts[key[:2]] + _PHONE_PSEUDO_COUNT))
            for key in _list_phone_edit_keys(reference, hypothesis)
        )

    def _compute_log_odds(self, error_count: int, word: str) -> float:
        correct_count = self.get_correct_count(word)
        return math.log(
            (error_count + _ERROR_PSEUDO_COUNT) / (correct_count + _CORRECT_PSEUDO_COUNT)
        )
