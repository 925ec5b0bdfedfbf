"""The `paper` method: the sentiment word position detection of section 3.1, as in SWRM."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from mswohhf.core.alignment import WordEdit
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt, MethodDecision
from mswohhf.core.lexicon import get_sentiment_words
from mswohhf.core.segment import Segment
from mswohhf.core.text import is_alphabetic_word, normalize_word
from mswohhf.correction.methods import CorrectionMethod, WordSpan

if TYPE_CHECKING:
    from torch import Tensor

    from mswohhf.text_models.language_model import LanguageModel

_TOP_K = 50
_MIN_SENTIMENT_FRACTION = 0.5


class PaperCorrection(CorrectionMethod):
    """Masks each word, and doubts the one whose top predictions have the most sentiment words.

    It yields at most one doubt for each segment, and rewrites no word: the network blends the
    candidates in with its learned gate.
    """

    title = "The paper's"
    sort_order = 1
    evidence_label = "Context"
    offers_corrections = False
    error_score_label = "Sentiment words expected"

    def __init__(self, language_model: LanguageModel, *_: object) -> None:
        self._language_model = language_model
        tokenized_words = map(language_model.tokenize_word, get_sentiment_words())
        self._sentiment_token_ids = {ids[0] for ids in tokenized_words if len(ids) == 1}

    def resolve_proposals(self, proposals: Sequence[Segment]) -> list[CorrectionResult]:
        contexts = [
            (segment.normalized_words[:index], segment.normalized_words[index + 1 :])
            for segment in proposals
            for index in range(len(segment.words))
        ]
        predictions = self._language_model.predict_masked_tokens(contexts)
        texts = (word.text for segment in proposals for word in segment.words)
        word_candidates = map(self._select_candidates, predictions, texts, strict=True)
        return [
            _select_position(list(islice(word_candidates, len(segment.words))))
            for segment in proposals
        ]

    def explain_spans(
        self, segment: Segment, result: CorrectionResult, spans: Sequence[WordSpan]
    ) -> list[MethodDecision]:
        words = segment.normalized_words
        indices = [max(range(*span), key=result.word_error_scores.__getitem__) for span in spans]
        contexts = [(words[:index], words[index + 1 :]) for index in indices]
        decisions = []
        for index, log_probs in zip(
            indices, self._language_model.predict_masked_tokens(contexts), strict=True
        ):
            candidates = self._select_candidates(log_probs, segment.words[index].text)
            is_selected = any(doubt.start == index for doubt in result.doubts)
            if is_selected:
                outcome = "It blends them all in, and rewrites nothing."
            elif len(candidates) > _MIN_SENTIMENT_FRACTION * _TOP_K:
                outcome = f"It takes only the word with most: “{words[result.doubts[0].start]}”."
            else:
                outcome = "It needs more than half."
            reason = (
                f"Of the {_TOP_K} words that best suit the sentence here, {len(candidates)} "
                f"carry sentiment. {outcome}"
            )
            best_text = candidates[0].text if candidates else None
            decisions.append(
                MethodDecision("doubted" if is_selected else "left", reason, best_text)
            )
        return decisions

    @staticmethod
    def get_evaluation_edits(hypothesis: Sequence[str], doubts: Sequence[Doubt]) -> list[WordEdit]:
        """Treat the language model's most probable candidate as a correction.

        This rule is ours, since the paper's method rewrites no word.
        """
        edits = []
        for doubt in doubts:
            best_candidate = max(doubt.candidates, key=lambda candidate: candidate.context_score)
            edit = replace(doubt, candidates=(best_candidate,)).to_edit()
            if edit.words != (hypothesis[edit.start],):
                edits.append(edit)
        return edits

    def _select_candidates(self, log_probs: Tensor, word_text: str) -> tuple[Candidate, ...]:
        """Select the sentiment words among the top predictions for one masked word."""
        if not is_alphabetic_word(word_text):
            return ()
        top_ids = log_probs.topk(_TOP_K).indices.tolist()
        candidate_ids = [token_id for token_id in top_ids if token_id in self._sentiment_token_ids]
        word_id = self._language_model.tokenize_word(normalize_word(word_text))[0]
        log_ratios = log_probs[candidate_ids] - log_probs[word_id]
        texts = map(self._language_model.decode_token, candidate_ids)
        return tuple(map(Candidate, texts, log_ratios.tolist(), strict=True))


def _select_position(word_candidates: Sequence[tuple[Candidate, ...]]) -> CorrectionResult:
    """Doubt the word with the most candidates, if they exceed `_MIN_SENTIMENT_FRACTION`."""
    fractions = tuple(len(candidates) / _TOP_K for candidates in word_candidates)
    if max(fractions, default=0) <= _MIN_SENTIMENT_FRACTION:
        return CorrectionResult((), fractions)
    index = fractions.index(max(fractions))
    doubt = Doubt(index, index + 1, word_candidates[index], has_learned_blend=True)
    return CorrectionResult((doubt,), fractions)
