"""Acoustic scores of candidate phrases: CTC log-likelihoods under Parakeet and wav2vec2."""

from collections.abc import Sequence

import numpy as np
import torch

from mswohhf.asr.ctc import BLANK_ID, CTC_FRAME_SECONDS, get_token_texts, tokenize_text
from mswohhf.core.segment import CTC_ALPHABET, Segment, Word
from mswohhf.correction.ngrams import restore_apostrophe

_MIN_LOG_LIKELIHOOD = -80.0
# Softmax temperatures. Both models are overconfident on spontaneous speech.
_TOKEN_TEMPERATURE = 1.3
_CHARACTER_TEMPERATURE = 2.0
# The floored score clamps every token's log-probability here, so that one missed token cannot
# dominate it.
_TOKEN_LOG_PROB_FLOOR = -6.0


class CtcScorer:
    """Scores phrases against the Parakeet CTC output of one segment, which must have audio.

    Attributes:
        log_probs: Temperature-scaled log-probabilities, shape (frame, token). The apostrophe's
            probability is moved to the blank, because normalized words have no apostrophes.
    """

    def __init__(self, segment: Segment) -> None:
        audio = segment.acoustics
        assert audio
        log_probs = torch.from_numpy(audio.ctc_log_probs / _TOKEN_TEMPERATURE).log_softmax(-1)
        self._apostrophe_id = get_token_texts().index("'")
        log_probs[:, BLANK_ID] = log_probs[:, [BLANK_ID, self._apostrophe_id]].logsumexp(-1)
        log_probs[:, self._apostrophe_id] = _MIN_LOG_LIKELIHOOD
        self.log_probs = log_probs.numpy()
        self._exact_and_floored = log_probs, log_probs.clamp(min=_TOKEN_LOG_PROB_FLOOR)
        self._words = segment.normalized_words
        times = np.array([(word.start, word.end) for word in segment.words]) - audio.ctc_start
        self._start_frames = np.round(times[:, 0] / CTC_FRAME_SECONDS).astype(int).tolist()

    def score_phrases(self, start: int, stop: int, phrases: Sequence[str]) -> np.ndarray:
        """Compute the CTC log-likelihood of each phrase as a replacement for `words[start:stop]`.

        One word on each side is scored too, because a frame lasts as long as a short word. That
        leaves frames for a longer candidate, and tolerates a boundary that is off by one frame.

        Returns:
            Shape (phrase, 2): the exact log-likelihood, then that with floored token
            log-probabilities.
        """
        start_frame = self._start_frames[start - 1] if start > 1 else 0
        has_later_word = stop + 1 < len(self._start_frames)
        stop_frame = self._start_frames[stop + 1] if has_later_word else len(self.log_probs)
        if stop_frame <= start_frame:
            return np.full((len(phrases), 2), _MIN_LOG_LIKELIHOOD)
        left_word = " ".join(self._words[max(start - 1, 0) : start])
        right_word = " ".join(self._words[stop : stop + 1])
        left_ids = self._tokenize_phrase(left_word, restore_apostrophes=True)
        right_ids = self._tokenize_phrase(right_word, restore_apostrophes=True)

        # "its" and "it's" are one normalized word but different tokens, so both are scored.
        variants = [
            [self._tokenize_phrase(phrase, restore_apostrophes=flag) for flag in (False, True)]
            for phrase in phrases
        ]
        unique_variants = dict.fromkeys(ids for pair in variants for ids in pair)
        rows = {ids: row for row, ids in enumerate(unique_variants)}
        targets = torch.tensor([token for ids in rows for token in (*left_ids, *ids, *right_ids)])
        target_lengths = [len(left_ids) + len(ids) + len(right_ids) for ids in rows]
        scores = np.column_stack(
            [
                _compute_ctc_scores(
                    log_probs[start_frame:stop_frame], targets, target_lengths, BLANK_ID
                )
                for log_probs in self._exact_and_floored
            ]
        )
        variant_rows = [[rows[ids] for ids in pair] for pair in variants]
        return scores[variant_rows].max(1).clip(min=_MIN_LOG_LIKELIHOOD)

    def _tokenize_phrase(self, phrase: str, *, restore_apostrophes: bool) -> tuple[int, ...]:
        words = map(restore_apostrophe, phrase.split()) if restore_apostrophes else phrase.split()
        return tuple(
            token for word in words for token in tokenize_text(word) if token != self._apostrophe_id
        )


def score_characters(words: Sequence[Word], phrases: Sequence[str]) -> np.ndarray:
    """Compute each phrase's CTC log-likelihood under the character log-probabilities of `words`.

    Returns:
        Shape (phrase,). Zeros unless every word comes from a character model such as wav2vec2.
    """
    word_frames = [
        word.character_log_probs for word in words if word.character_log_probs is not None
    ]
    if len(word_frames) < len(words):
        return np.zeros(len(phrases))
    logits = torch.from_numpy(np.vstack(word_frames) / _CHARACTER_TEMPERATURE)
    log_probs = logits.float().log_softmax(-1)
    # wav2vec2 joins and splits words freely, so the space (column 1) counts as the blank (0).
    log_probs[:, 0] = log_probs[:, :2].logsumexp(-1)
    labels = [
        [CTC_ALPHABET.index(letter) for letter in phrase.replace(" ", "")] for phrase in phrases
    ]
    targets = torch.tensor([label for phrase_labels in labels for label in phrase_labels])
    scores = _compute_ctc_scores(log_probs, targets, [*map(len, labels)], blank_id=0)
    return scores.clip(min=_MIN_LOG_LIKELIHOOD)


def _compute_ctc_scores(
    log_probs: torch.Tensor, targets: torch.Tensor, target_lengths: list[int], blank_id: int
) -> np.ndarray:
    """Compute the log-likelihood of each concatenated target under one (frame, token) matrix."""
    batch = log_probs[:, None].expand(-1, len(target_lengths), -1)
    frame_counts = [len(log_probs)] * len(target_lengths)
    losses = torch.ctc_loss(batch, targets, frame_counts, target_lengths, blank_id, reduction=0)
    return -losses.numpy()  # Reduction 0 is "none": one loss for each target.
