"""Candidate generation and feature extraction for each short span of a hypothesis."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from mswohhf.core.alignment import WordEdit
from mswohhf.core.lexicon import NEGATIONS, get_sentiment_words, has_sentiment_word
from mswohhf.core.text import is_alphabetic_word
from mswohhf.correction.acoustic_scoring import score_characters
from mswohhf.correction.ngrams import NgramScores
from mswohhf.correction.pronunciation import encode_phrase, extract_consonants, find_spellings
from mswohhf.correction.ranking_features import (
    MAX_CANDIDATES,
    CandidateFeatures,
    CandidateSet,
    SpanFeatures,
)
from mswohhf.correction.segment_context import SegmentContext

_MAX_SPAN_WORDS = 4
_MAX_LOG_RATIO = 25.0
_MIN_MULTIWORD_PRUNING_SCORE = -1.0
_OFTEN_DELETED_NEGATIONS = ("not", "no", "dont", "never")


def generate_candidate_sets(
    context: SegmentContext, *, include_confident: bool
) -> list[CandidateSet]:
    """Generate candidates for every one- and two-word span, and where Parakeet disagrees.

    Spans that are not purely alphabetic, or that get no candidate, are omitted.

    Args:
        context: The segment to correct.
        include_confident: Whether to keep spans for which `context.is_high_confidence`.
    """
    words = context.words
    spans = {(start, start + size) for size in (1, 2) for start in range(len(words) - size + 1)}
    spans |= {(edit.start, edit.stop) for edit in (*context.beam_edits, *context.greedy_edits)}
    builders = [
        _CandidateSetBuilder(context, start, stop)
        for start, stop in sorted(spans)
        if stop - start <= _MAX_SPAN_WORDS
        and re.fullmatch("[a-z]+", "".join(words[start:stop]))
        and all(is_alphabetic_word(word.text) for word in context.segment.words[start:stop])
        and (include_confident or not context.is_high_confidence(start, stop))
    ]
    span_texts = [builder.span_text for builder in builders]
    neighbors = context.models.phonetic_search.find_neighbors(span_texts)
    candidate_sets = map(_CandidateSetBuilder.build_candidate_set, builders, neighbors, strict=True)
    return [candidate_set for candidate_set in candidate_sets if candidate_set]


class _CandidateSetBuilder:
    """Collects, prunes and featurizes the candidates for `context.words[start:stop]`."""

    def __init__(self, context: SegmentContext, start: int, stop: int) -> None:
        self._context, self._start, self._stop = context, start, stop
        self._ngrams, self._confusions = context.models.ngrams, context.models.confusions
        self._span_words = context.words[start:stop]
        self.span_text = " ".join(self._span_words)
        self._span_phones = encode_phrase(self.span_text)
        self._left_words, self._right_words = context.get_surrounding_words(start, stop)
        self._span_scores = self._score_in_context(self._span_words)

        self._beam_edits = [
            edit for edit in context.beam_edits if edit.start < stop and start < edit.stop
        ]
        self._beam_words = [word for edit in self._beam_edits for word in edit.words]
        self._beam_phrases = self._get_span_replacements(context.beam_edits)
        self._greedy_phrases = self._get_span_replacements(context.greedy_edits)
        self._alternative_probabilities = dict(context.segment.words[start].alternatives)
        self._rescored_alternatives = [
            alternative
            for index, word in enumerate(context.segment.words[:stop])
            for alternative in word.rescored_alternatives
            if index + len(alternative.hypothesis.split()) > start
        ]

        # The span's word plus a negation. Only audio can show that a negation was deleted.
        self._insertions = []
        if context.ctc_scorer and len(self._span_words) == 1 and self.span_text not in NEGATIONS:
            self._insertions = [f"{word} {self.span_text}" for word in _OFTEN_DELETED_NEGATIONS]
            ctc_phrases = (*self._beam_phrases, *self._greedy_phrases)
            self._insertions += filter(self._is_negation_insertion, ctc_phrases)

    def build_candidate_set(self, phonetic_neighbors: Sequence[str]) -> CandidateSet | None:
        """Keep the `MAX_CANDIDATES` best phrases, or return None if none is plausible."""
        phrases = self._collect_phrases(phonetic_neighbors)
        # Row 0 is the span itself. The columns are the exact and the floored score.
        acoustic_scores = np.zeros((1 + len(phrases), 2))
        if ctc_scorer := self._context.ctc_scorer:
            scored_phrases = [self.span_text, *phrases]
            acoustic_scores = ctc_scorer.score_phrases(self._start, self._stop, scored_phrases)
        acoustic_ratios = dict(zip(phrases, _compute_log_ratios(acoustic_scores), strict=True))
        ngram_scores = {phrase: self._score_in_context(phrase.split()) for phrase in phrases}
        pruning_scores = {
            phrase: self._compute_pruning_score(phrase, ngram_scores[phrase], acoustic_ratio)
            for phrase, (acoustic_ratio, _) in acoustic_ratios.items()
        }
        candidates = sorted(phrases, key=lambda phrase: -pruning_scores[phrase])[:MAX_CANDIDATES]
        if not candidates:
            return None
        # A single word is always ranked, because its error probability is displayed.
        is_multiword = len(self._span_words) > 1
        if is_multiword and pruning_scores[candidates[0]] < _MIN_MULTIWORD_PRUNING_SCORE:
            return None

        words = self._context.segment.words[self._start : self._stop]
        character_scores = score_characters(words, [self.span_text, *candidates])
        rows = [
            self._compute_candidate_features(
                phrase, ngram_scores[phrase], acoustic_ratios[phrase], character_ratio
            )
            for phrase, character_ratio in zip(
                candidates, _compute_log_ratios(character_scores), strict=True
            )
        ]
        span_features = self._compute_span_features(float(acoustic_scores[0, 0]))
        return CandidateSet(
            self._start, self._stop, span_features, tuple(candidates), np.array(rows, np.float32)
        )

    def _score_in_context(self, words: Sequence[str]) -> NgramScores:
        return self._ngrams.score_words(self._left_words, words, self._right_words)

    def _get_span_replacements(self, edits: Sequence[WordEdit]) -> list[str]:
        """Return the text of the edits that cover exactly this span."""
        return [
            " ".join(edit.words)
            for edit in edits
            if (edit.start, edit.stop) == (self._start, self._stop)
        ]

    def _collect_phrases(self, phonetic_neighbors: Sequence[str]) -> list[str]:
        """List the proposals of every source, without duplicates."""
        proposals = (
            *self._beam_phrases,
            *self._greedy_phrases,
            *self._beam_words,
            *self._alternative_probabilities,
            *self._confusions.get_frequent_references(self.span_text),
        )
        in_vocabulary = [
            phrase for phrase in proposals if self._ngrams.vocabulary.issuperset(phrase.split())
        ]
        substitutions = filter(self._is_substitution, [*phonetic_neighbors, *in_vocabulary])
        return [*dict.fromkeys([*substitutions, *self._insertions])]

    def _is_substitution(self, phrase: str) -> bool:
        """Check that `phrase` changes both ends of the span.

        A phrase that keeps one is a candidate for a narrower span, or an insertion.
        """
        words, span_words = phrase.split(), self._span_words
        changes_both_ends = words[0] != span_words[0] and words[-1] != span_words[-1]
        return changes_both_ends and len(words) <= _MAX_SPAN_WORDS and not {*words} <= {*span_words}

    def _is_negation_insertion(self, phrase: str) -> bool:
        words = phrase.split()
        return (
            self._ngrams.vocabulary.issuperset(words)
            and self.span_text in (words[0], words[-1])
            and not NEGATIONS.isdisjoint(words)
        )

    def _compute_pruning_score(
        self, phrase: str, ngram_scores: NgramScores, acoustic_log_ratio: float
    ) -> float:
        """Compute a heuristic log-ratio, accurate enough to prune candidates before ranking."""
        phonetic_distance = Levenshtein.distance(encode_phrase(phrase), self._span_phones)
        distance_weight = 0.5 if self._context.ctc_scorer else 1.0
        phonetic_score = acoustic_log_ratio - phonetic_distance * distance_weight
        words = phrase.split()
        source_bonus = (
            self._compute_alternative_score(words[0])
            + 20 * (phrase in self._beam_phrases or phrase in self._greedy_phrases)
            + 4 * sum(word in self._beam_words for word in words) / len(words)
            + 3 * math.log1p(self._confusions.get_confusion_count(phrase, self.span_text))
            + 4 * phrase.startswith(self.span_text)
        )
        return ngram_scores.domain - self._span_scores.domain + 1.5 * phonetic_score + source_bonus

    def _compute_alternative_score(self, word: str) -> float:
        return math.log1p(1000 * self._alternative_probabilities.get(word, 0.0))

    def _compute_span_features(self, acoustic_log_likelihood: float) -> SpanFeatures:
        context, words, start, stop = self._context, self._span_words, self._start, self._stop
        segment, word_count = context.segment, len(context.words)
        unigram_scores = sorted(map(self._ngrams.score_unigram, words))
        uncertainties = context.uncertainties[start:stop]
        error_log_odds = context.error_log_odds[start:stop]
        with_neighbors = slice(max(start - 1, 0), stop + 1)
        edited_word_count = sum(
            min(edit.stop, stop) - max(edit.start, start) for edit in self._beam_edits
        )
        utterance_edited_word_count = sum(edit.stop - edit.start for edit in context.beam_edits)
        alternative_ratios = [
            alternative.log_likelihood_ratio for alternative in self._rescored_alternatives
        ]
        return SpanFeatures(
            extra_word_count=len(words) - 1,
            is_utterance_start=not self._left_words,
            is_utterance_end=not self._right_words,
            phone_count=len(self._span_phones) / 2,  # Two characters encode one phone.
            is_in_dictionary=all(map(find_spellings, words)),
            has_sentiment=has_sentiment_word(words),
            has_negation=not NEGATIONS.isdisjoint(words),
            general_unigram_log_prob=unigram_scores[0].general,
            domain_unigram_log_prob=unigram_scores[0].domain,
            commonest_unigram_log_prob=unigram_scores[-1].domain,
            general_log_prob=self._span_scores.general,
            domain_log_prob=self._span_scores.domain,
            right_context_unigram_log_prob=sum(
                self._ngrams.score_unigram(word).domain for word in self._right_words[:2]
            ),
            utterance_general_log_prob=context.mean_general_log_prob,
            utterance_domain_log_prob=context.mean_domain_log_prob,
            utterance_coherence=context.coherence,
            utterance_incoherent_fraction=context.incoherent_fraction,
            utterance_log_word_count=math.log(word_count),
            max_error_log_odds=max(error_log_odds),
            min_error_log_odds=min(error_log_odds),
            log_correct_count=math.log1p(min(map(self._confusions.get_correct_count, words))),
            neighbor_error_log_odds=(
                sum(context.error_log_odds[with_neighbors]) - sum(error_log_odds)
            ),
            utterance_error_log_odds=sum(context.error_log_odds) / word_count,
            utterance_positive_error_log_odds=sum(
                max(log_odds, 0.0) for log_odds in context.error_log_odds
            ),
            is_asr_output=segment.recognizer is not None,
            has_confidence=segment.words[start].certainty is not None,
            is_lexicon_free=segment.is_lexicon_free,
            is_from_parakeet=segment.recognizer == "parakeet",
            max_uncertainty=max(uncertainties),
            min_uncertainty=min(uncertainties),
            neighbor_uncertainty=sum(context.uncertainties[with_neighbors]) - sum(uncertainties),
            utterance_uncertainty=sum(context.uncertainties) / word_count,
            has_rescored_alternative=bool(alternative_ratios),
            max_alternative_log_ratio=_clip_nats(max(alternative_ratios, default=0.0)),
            has_audio=context.ctc_scorer is not None,
            acoustic_log_likelihood=_clip_nats(acoustic_log_likelihood),
            beam_edit_fraction=edited_word_count / len(words),
            is_beam_edit_span=bool(self._beam_phrases),
            overlaps_greedy_edit=any(
                edit.start < stop and start < edit.stop for edit in context.greedy_edits
            ),
            utterance_beam_edit_fraction=utterance_edited_word_count / word_count,
            log_other_beam_edit_count=math.log1p(len(context.beam_edits) - len(self._beam_edits)),
        )

    def _compute_candidate_features(
        self,
        phrase: str,
        ngram_scores: NgramScores,
        acoustic_log_ratios: Sequence[float],
        character_log_ratio: float,
    ) -> CandidateFeatures:
        words, phones = phrase.split(), encode_phrase(phrase)
        span_text, span_words, span_phones = self.span_text, self._span_words, self._span_phones
        letters, span_letters = "".join(words), "".join(span_words)
        left_words, right_words, confusions = self._left_words, self._right_words, self._confusions
        exact_log_ratio, floored_log_ratio = acoustic_log_ratios
        rarest_unigram_scores = min(map(self._ngrams.score_unigram, words))
        phonetic_distance = Levenshtein.distance(phones, span_phones)
        character_distance = Levenshtein.distance(letters, span_letters)
        stem_length = Prefix.similarity(phrase, span_text)
        has_negation = not NEGATIONS.isdisjoint(words)
        alternative_log_ratios = [
            alternative.log_likelihood_ratio
            for alternative in self._rescored_alternatives
            if (alternative.hypothesis, alternative.alternative) == (span_text, phrase)
        ]
        confusion_count = confusions.get_confusion_count(phrase, span_text)
        correct_count = min(map(confusions.get_correct_count, span_words))
        return CandidateFeatures(
            domain_log_ratio=_clip_nats(ngram_scores.domain - self._span_scores.domain),
            general_log_ratio=_clip_nats(ngram_scores.general - self._span_scores.general),
            acoustic_log_ratio=exact_log_ratio,
            floored_acoustic_log_ratio=floored_log_ratio,
            character_log_ratio=character_log_ratio,
            is_rescored_alternative=bool(alternative_log_ratios),
            alternative_log_ratio=_clip_nats(next(iter(alternative_log_ratios), 0.0)),
            phonetic_distance=phonetic_distance,
            phonetic_similarity=1 - phonetic_distance / max(len(phones), len(span_phones), 1),
            character_distance=character_distance,
            character_similarity=1 - character_distance / max(len(letters), len(span_letters)),
            consonant_distance=Levenshtein.distance(
                extract_consonants(phones), extract_consonants(span_phones)
            ),
            phone_count_difference=(len(phones) - len(span_phones)) / 2,
            word_count_difference=len(words) - len(span_words),
            phonetic_prefix_fraction=(
                Prefix.similarity(phones, span_phones) / max(len(span_phones), 1)
            ),
            phonetic_suffix_fraction=(
                Postfix.similarity(phones, span_phones) / max(len(span_phones), 1)
            ),
            has_same_stem=stem_length >= max(3, min(len(phrase), len(span_text)) - 1),
            log_confusion_count=math.log1p(confusion_count),
            log_confusion_rate=math.log1p(100 * confusion_count / (correct_count + 2)),
            miss_log_odds=confusions.compute_miss_log_odds(words),
            phone_edit_log_prob=_clip_nats(confusions.score_phone_edits(phrase, span_text)),
            general_unigram_log_prob=rarest_unigram_scores.general,
            domain_unigram_log_prob=rarest_unigram_scores.domain,
            has_sentiment=has_sentiment_word(words),
            adds_sentiment_word=not get_sentiment_words().isdisjoint({*words} - {*span_words}),
            has_negation=has_negation,
            removes_negation=not has_negation and not NEGATIONS.isdisjoint(span_words),
            is_insertion=phrase in self._insertions,
            occurs_in_context=phrase in left_words or phrase in right_words,
            repeats_neighbor=words[:1] == left_words[-1:] or words[-1:] == right_words[:1],
            recognizer_alternative_score=self._compute_alternative_score(words[0]),
            is_beam_output=phrase in self._beam_phrases,
            is_greedy_output=phrase in self._greedy_phrases,
            beam_word_fraction=sum(word in self._beam_words for word in words) / len(words),
        )


def _compute_log_ratios(log_likelihoods: np.ndarray) -> list[Any]:
    """Subtract the first row, the span's, from each later row, and clip the differences."""
    log_ratios = log_likelihoods[1:] - log_likelihoods[0]
    return log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).tolist()


def _clip_nats(value: float) -> float:
    return max(-_MAX_LOG_RATIO, min(value, _MAX_LOG_RATIO))
