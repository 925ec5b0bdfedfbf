"""The neural candidate ranker, and its cross-fitted ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from mswohhf.correction.ranking_features import CandidateFeatures, SpanFeatures
from mswohhf.correction.segment_context import RankedCandidates
from mswohhf.runtime.standardization import Standardizer

# The output classes: the span is correct; it is wrong, and no candidate is right; each candidate.
KEEP_INDEX = 0
UNLISTED_INDEX = 1
FIRST_CANDIDATE_INDEX = 2
RANKER_FOLD_COUNT = 5
_HIDDEN_WIDTH = 96
# Standardization must not amplify a rare flag, whose standard deviation is tiny.
_MIN_STANDARD_DEVIATION = 0.25


class CandidateRanker(nn.Module):
    """Classifies a span as correct, as one of its candidates, or as some unlisted phrase.

    A candidate's logit is mostly linear in its features, with weights that depend on the span.
    Adding log-ratios is nearly the right model, and needs little training data.

    Attributes (their names are keys in `rankers.safetensors`):
        heard_scale: Standardizes the span features.
        candidate_scale: Standardizes the candidate features.
        situation: Encodes the span features.
        no_candidate: The logits at `KEEP_INDEX` and `UNLISTED_INDEX`, from that encoding.
        trust: The weight of each candidate feature, from that encoding.
        candidate: Projects the candidate features to the hidden width.
        interplay: The nonlinear term, from the sum of that projection and the span encoding.
    """

    def __init__(self) -> None:
        super().__init__()
        d_span, d_candidate = len(SpanFeatures._fields), len(CandidateFeatures._fields)
        self.heard_scale = Standardizer(d_span)
        self.candidate_scale = Standardizer(d_candidate)
        self.situation = nn.Sequential(
            nn.Linear(d_span, _HIDDEN_WIDTH),
            nn.SiLU(),
            nn.Linear(_HIDDEN_WIDTH, _HIDDEN_WIDTH),
            nn.SiLU(),
        )
        self.no_candidate = nn.Linear(_HIDDEN_WIDTH, FIRST_CANDIDATE_INDEX)
        self.trust = nn.Linear(_HIDDEN_WIDTH, d_candidate)
        self.candidate = nn.Linear(d_candidate, _HIDDEN_WIDTH)
        self.interplay = nn.Sequential(nn.SiLU(), nn.Linear(_HIDDEN_WIDTH, 1))

    @torch.no_grad()
    def fit_standardizers(
        self,
        span_features: Float[Tensor, "span d_span"],
        candidate_features: Float[Tensor, "candidate d_candidate"],
    ) -> None:
        """Fit the input standardization to training features, which must have no padding."""
        for standardizer, features in (
            (self.heard_scale, span_features),
            (self.candidate_scale, candidate_features),
        ):
            standardizer.fit(features)
            standardizer.deviation.clamp_(min=_MIN_STANDARD_DEVIATION)

    def forward(
        self,
        span_features: Float[Tensor, "span d_span"],
        candidate_features: Float[Tensor, "span candidate d_candidate"],
        mask: Bool[Tensor, "span candidate"],
    ) -> Float[Tensor, "span 2+candidate"]:
        """Compute the log-probability of each output class, from `collate_features`' arrays."""
        span_states = self.situation(self.heard_scale(span_features))
        standardized = self.candidate_scale(candidate_features)
        linear_term = standardized @ self.trust(span_states)[..., None]
        nonlinear_term = self.interplay(self.candidate(standardized) + span_states[:, None])
        logits = (linear_term + nonlinear_term)[..., 0].masked_fill(~mask, -1e4)
        return torch.cat([self.no_candidate(span_states), logits], -1).log_softmax(-1)


class RankerEnsemble(nn.ModuleList):
    """One ranker for each speaker fold. Member `k` is trained without the speakers of fold `k`."""

    def __init__(self, build_member: Callable[[], nn.Module]) -> None:
        super().__init__(build_member() for _ in range(RANKER_FOLD_COUNT))

    @torch.inference_mode()
    def predict_probabilities(self, inputs: Sequence[Tensor], fold: int | None) -> Tensor:
        """Average the class probabilities of the members that were not trained on `fold`.

        Args:
            inputs: The positional arguments of a member.
            fold: The speaker's fold, or None for a speaker outside the training data.

        Returns:
            Shape (span, 2 + candidate).
        """
        members = [*self] if fold is None else [self[fold]]
        return torch.stack([member(*inputs) for member in members]).exp().mean(0)

    def assign_probabilities(
        self, rankings: Sequence[RankedCandidates], inputs: Sequence[Tensor], fold: int | None
    ) -> list[RankedCandidates]:
        """Copy `rankings` with the results of `predict_probabilities`, one row for each."""
        results = []
        rows = self.predict_probabilities(inputs, fold).numpy()
        for ranking, row in zip(rankings, rows, strict=True):
            candidate_count = len(ranking.candidate_set.candidates)
            results.append(
                replace(
                    ranking,
                    keep_probability=float(row[KEEP_INDEX]),
                    candidate_probabilities=row[FIRST_CANDIDATE_INDEX:][:candidate_count],
                )
            )
        return results
