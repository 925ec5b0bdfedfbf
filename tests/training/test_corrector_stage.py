"""Training of the corrector's rankers."""

from dataclasses import replace

import pytest
import torch

from mswohhf.core.segment import Segment, Word
from mswohhf.correction.ranker import FIRST_CANDIDATE_INDEX, CandidateRanker
from mswohhf.correction.ranking_features import CandidateFeatures, SpanFeatures
from mswohhf.datasets.utterance import Utterance
from mswohhf.training.corrector_examples import CorrectorExample
from mswohhf.training.corrector_stage import (
    _build_untrained_corrector,
    _RankerDataset,
    _train_ranker,
)
from mswohhf.training.recipe import RANKER_STAGE


@pytest.mark.slow
def test_a_ranker_is_trained_without_its_own_fold():
    """The likelier candidate is correct, except in fold 0, which is the larger."""
    torch.manual_seed(0)
    folds = (torch.arange(6000) < 2000).long()
    candidates = torch.randn(6000, 2, len(CandidateFeatures._fields))
    features = torch.randn(6000, len(SpanFeatures._fields)), candidates, torch.ones(6000, 2) > 0
    likelier_indices = candidates[..., 0].argmax(1)
    is_correct = torch.eye(4, dtype=torch.bool)[
        FIRST_CANDIDATE_INDEX + (likelier_indices == folds).long()
    ]
    dataset, ranker = _RankerDataset(features, is_correct, folds), CandidateRanker()

    _train_ranker(ranker, dataset, 0, replace(RANKER_STAGE, batch_size=128))

    predicted_indices = ranker(*features)[:, FIRST_CANDIDATE_INDEX:].argmax(1)
    assert (predicted_indices == likelier_indices).float().mean() > 0.8


@pytest.mark.slow
def test_the_seed_determines_the_initial_weights_of_the_rankers():
    utterance = Utterance("1", "speaker", 2.0, {"true": "really cool"})
    examples = [CorrectorExample(utterance, [Segment((Word("really"), Word("fool")))], [])]

    def get_initial_weights(seed):
        rankers = _build_untrained_corrector([], examples, seed).rankers
        return torch.nn.utils.parameters_to_vector(rankers.parameters())

    assert torch.equal(get_initial_weights(0), get_initial_weights(0))
    assert not torch.equal(get_initial_weights(0), get_initial_weights(1))
