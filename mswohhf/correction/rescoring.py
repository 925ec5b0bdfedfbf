"""Second-pass rescoring of candidates with a masked language model.

It applies only to text without audio. With acoustic features, the model brings no improvement.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mswohhf.correction.ngrams import restore_apostrophe
from mswohhf.correction.ranker import FIRST_CANDIDATE_INDEX
from mswohhf.correction.ranking_features import MAX_CANDIDATES

if TYPE_CHECKING:
    from mswohhf.correction.segment_context import RankedCandidates
    from mswohhf.text_models.language_model import LanguageModel

RESCORING_THRESHOLD = 0.1
"""The minimum `sentiment_change_probability` for rescoring. Halving it doubles the work, and fixes
no more errors."""

# The columns of `compute_masked_lm_features`.
_LOG_PROB_COLUMN, _TOKEN_COUNT_COLUMN, _MAX_LOG_PROB_COLUMN = range(3)
_HIDDEN_WIDTH = 16


class MaskedSpan(NamedTuple):
    """A span to mask: the normalized words on each side, and the phrases to score in it."""

    left_words: list[str]
    right_words: list[str]
    phrases: tuple[str, ...]
    """The span's own text, then each candidate."""


def build_masked_span(ranking: RankedCandidates) -> MaskedSpan:
    """Build the masked language model's query for one span."""
    candidate_set = ranking.candidate_set
    context_words = ranking.context.get_surrounding_words(candidate_set.start, candidate_set.stop)
    return MaskedSpan(*context_words, (" ".join(ranking.span_words), *candidate_set.candidates))


def compute_masked_lm_features(
    spans: Sequence[MaskedSpan], language_model: LanguageModel
) -> Float[Tensor, "span phrase 3"]:
    """Score the phrases of each span with the masked language model.

    Only a phrase's first token is scored, so one forward pass serves all phrases of a span.

    Returns:
        For each phrase, padded to `1 + MAX_CANDIDATES`: the log-probability of its first token,
        its token count, and the highest log-probability of any token at the mask.
    """
    features = torch.zeros(len(spans), 1 + MAX_CANDIDATES, 3)
    contexts = [
        ([*map(restore_apostrophe, span.left_words)], [*map(restore_apostrophe, span.right_words)])
        for span in spans
    ]
    for rows, span, log_probs in zip(
        features, spans, language_model.predict_masked_tokens(contexts), strict=True
    ):
        rows[:, _MAX_LOG_PROB_COLUMN] = log_probs.max()
        for row, phrase in zip(rows, span.phrases, strict=False):
            token_ids = language_model.tokenize_words([*map(restore_apostrophe, phrase.split())])
            row[_LOG_PROB_COLUMN] = log_probs[token_ids[0]]
            row[_TOKEN_COUNT_COLUMN] = len(token_ids)
    return features


class MaskedLMRescorer(nn.Module):
    """Predicts a residual on the log-probabilities of `CandidateRanker`, so has little to learn.

    Attributes (their names are keys in `rankers.safetensors`):
        no_candidate: The residuals at `KEEP_INDEX` and `UNLISTED_INDEX`, from 6 span features.
        candidate: A candidate's residual, from those and 4 features of its own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.no_candidate = _build_mlp(6, FIRST_CANDIDATE_INDEX)
        self.candidate = _build_mlp(10, 1)

    def forward(
        self,
        probabilities: Float[Tensor, "span 2+candidate"],
        features: Float[Tensor, "span 1+candidate 3"],
        mask: Bool[Tensor, "span candidate"],
    ) -> Float[Tensor, "span 2+candidate"]:
        """Update the first-pass `probabilities`, and return log-probabilities in the same order.

        `features` is the result of `compute_masked_lm_features`. `mask` is false for padding.
        """
        first_pass = probabilities.clamp(min=1e-5).log()
        # The log-probabilities are scaled to about the range of the 0/1 flags.
        scaled_first_pass = first_pass / 3
        scaled_log_probs = features[..., _LOG_PROB_COLUMN] / 5 + 2
        token_counts = features[..., _TOKEN_COUNT_COLUMN]
        phrase_inputs = torch.stack([scaled_log_probs, token_counts > 1, token_counts > 2], -1)
        span_inputs = torch.cat(
            [
                phrase_inputs[:, 0],
                features[:, :1, _MAX_LOG_PROB_COLUMN],
                scaled_first_pass[:, :FIRST_CANDIDATE_INDEX],
            ],
            -1,
        )
        candidate_inputs = torch.cat(
            [
                span_inputs[:, None].expand(-1, mask.shape[1], -1),
                phrase_inputs[:, 1:],
                scaled_first_pass[:, FIRST_CANDIDATE_INDEX:, None],
            ],
            -1,
        )
        candidate_residuals = self.candidate(candidate_inputs)[..., 0].masked_fill(~mask, -1e4)
        residuals = torch.cat([self.no_candidate(span_inputs), candidate_residuals], -1)
        return (first_pass + residuals).log_softmax(-1)


def _build_mlp(input_width: int, output_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_width, _HIDDEN_WIDTH), nn.SiLU(), nn.Linear(_HIDDEN_WIDTH, output_width)
    )
