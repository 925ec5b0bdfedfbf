"""Training the corrector on hypotheses that are aligned with their references."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm import tqdm

from mswohhf.core.alignment import WordAlignment, WordEdit, is_exact_correction
from mswohhf.core.text import flatten_words
from mswohhf.correction.confusions import count_confusions
from mswohhf.correction.corrector import Corrector
from mswohhf.correction.count_models import CountTables
from mswohhf.correction.ngrams import count_ngrams
from mswohhf.correction.ranker import (
    FIRST_CANDIDATE_INDEX,
    KEEP_INDEX,
    RANKER_FOLD_COUNT,
    UNLISTED_INDEX,
    CandidateRanker,
)
from mswohhf.correction.ranking_features import (
    MAX_CANDIDATES,
    collate_features,
    compute_sentiment_change_probability,
)
from mswohhf.correction.rescoring import (
    RESCORING_THRESHOLD,
    MaskedSpan,
    build_masked_span,
    compute_masked_lm_features,
)
from mswohhf.correction.segment_context import RankedCandidates
from mswohhf.datasets.utterance import Utterance
from mswohhf.pipeline.feature_cache import FeatureCache
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.training.corpora import TrainingCorpora
from mswohhf.training.corrector_examples import CorrectorExample, generate_corrector_examples
from mswohhf.training.loop import StageConfig, build_optimizer, iterate_optimizer_steps
from mswohhf.training.recipe import RANKER_STAGE, RESCORER_STAGE


@dataclass(frozen=True)
class _RankerDataset:
    """The rankers' inputs and targets, with one row for each candidate set."""

    features: tuple[Tensor, ...]
    is_correct: Tensor
    """Shape (candidate set, answer): True for each correct answer. There may be several."""
    folds: Tensor
    """The speaker fold of each candidate set."""


def train_corrector(
    corpora: TrainingCorpora, cache: FeatureCache, language_model: LanguageModel, seed: int
) -> Corrector:
    """Count the corrector's n-gram and confusion tables, then train its rankers for each fold."""
    examples = list(generate_corrector_examples(corpora, cache))
    corrector = _build_untrained_corrector(corpora.mosei_utterances, examples, seed)
    _train_rankers(corrector, *_build_ranker_dataset(corrector, examples), language_model, seed)
    return corrector


def _train_rankers(
    corrector: Corrector,
    dataset: _RankerDataset,
    masked_spans: dict[int, MaskedSpan],
    language_model: LanguageModel,
    seed: int,
) -> None:
    """Train each fold's ranker and rescorer. `masked_spans` has the rows without audio."""
    torch.manual_seed(seed)
    span_features, candidates, mask = dataset.features
    probabilities = torch.zeros(dataset.is_correct.shape)
    for fold in tqdm(range(RANKER_FOLD_COUNT), "rankers"):
        ranker, is_training_row = corrector.rankers[fold], dataset.folds != fold
        assert isinstance(ranker, CandidateRanker)
        ranker.fit_standardizers(
            span_features[is_training_row], candidates[is_training_row[:, None] & mask]
        )
        _train_ranker(ranker, dataset, fold, RANKER_STAGE)
        for rows in torch.nonzero(~is_training_row)[:, 0].split(RANKER_STAGE.batch_size):
            probabilities[rows] = corrector.rankers.predict_probabilities(
                [tensor[rows] for tensor in dataset.features], fold
            )

    # The rescorers train on out-of-fold probabilities, which are what unseen speakers get.
    change_probabilities = compute_sentiment_change_probability(
        probabilities[:, FIRST_CANDIDATE_INDEX:].numpy(), span_features.numpy(), candidates.numpy()
    )
    selected_rows = [
        row for row in masked_spans if change_probabilities[row] >= RESCORING_THRESHOLD
    ]
    features = (
        probabilities[selected_rows],
        compute_masked_lm_features([masked_spans[row] for row in selected_rows], language_model),
        mask[selected_rows],
    )
    rescorer_dataset = _RankerDataset(
        features, dataset.is_correct[selected_rows], dataset.folds[selected_rows]
    )
    for fold, rescorer in enumerate(corrector.rescorers):
        _train_ranker(rescorer, rescorer_dataset, fold, RESCORER_STAGE)


def _assign_speaker_folds(utterances: Sequence[Utterance]) -> dict[str, int]:
    """Assign speakers to folds round-robin, those with clips first so that all folds get some."""
    speakers_with_clips = {utterance.speaker for utterance in utterances if utterance.clip}
    speakers = dict.fromkeys(utterance.speaker for utterance in utterances)
    ordered_speakers = sorted(speakers, key=lambda speaker: speaker not in speakers_with_clips)
    return {speaker: index % RANKER_FOLD_COUNT for index, speaker in enumerate(ordered_speakers)}


def _build_untrained_corrector(
    mosei_utterances: Sequence[Utterance], examples: Sequence[CorrectorExample], seed: int
) -> Corrector:
    """Build a corrector with its count tables, and with rankers initialized from `seed`."""
    speaker_folds = _assign_speaker_folds([example.utterance for example in examples])
    pairs = defaultdict(list)
    for example in examples:
        transcripts = [flatten_words(segment.normalized_words) for segment in example.hypotheses]
        pairs[speaker_folds[example.utterance.speaker]].append(
            (example.utterance.reference_words, transcripts)
        )
    folds = [
        CountTables(
            count_ngrams(reference for reference, _ in pairs[fold]), count_confusions(pairs[fold])
        )
        for fold in range(RANKER_FOLD_COUNT)
    ]
    tables = CountTables.merge_tables(
        [*folds, CountTables(count_ngrams(row.reference_words for row in mosei_utterances), {})]
    )
    # A fold's table keeps no n-gram that the merged table has pruned.
    pruned_folds = [
        fold._replace(
            ngrams={ngram: count for ngram, count in fold.ngrams.items() if ngram in tables.ngrams}
        )
        for fold in folds
    ]
    torch.manual_seed(seed)
    return Corrector(tables, speaker_folds, lambda: pruned_folds)


def _build_ranker_dataset(
    corrector: Corrector, examples: Sequence[CorrectorExample]
) -> tuple[_RankerDataset, dict[int, MaskedSpan]]:
    chunks, row_count = [], 0
    masked_spans: dict[int, MaskedSpan] = {}
    for example in tqdm(examples, "candidates", mininterval=2):
        reference = example.utterance.reference_words
        fold = corrector.speaker_folds[example.utterance.speaker]
        for segment in (*example.hypotheses, *example.variants):
            ranked_sets = corrector.generate_candidates(segment)
            alignment = WordAlignment(segment.normalized_words, reference)
            is_correct = torch.zeros(
                len(ranked_sets), FIRST_CANDIDATE_INDEX + MAX_CANDIDATES, dtype=torch.bool
            )
            for row, ranked_set in enumerate(ranked_sets):
                is_correct[row, _find_correct_answers(ranked_set, reference, alignment)] = True
            candidate_sets = [ranked_set.candidate_set for ranked_set in ranked_sets]
            features = map(torch.from_numpy, collate_features(candidate_sets))
            chunks.append((*features, is_correct, torch.full([len(ranked_sets)], fold)))
            if not segment.acoustics:
                masked_spans.update(enumerate(map(build_masked_span, ranked_sets), row_count))
            row_count += len(ranked_sets)
    *arrays, is_correct, folds = map(torch.cat, zip(*chunks, strict=True))
    return _RankerDataset(tuple(arrays), is_correct, folds), masked_spans


def _find_correct_answers(
    ranked_set: RankedCandidates, reference: list[str], alignment: WordAlignment
) -> list[int]:
    candidate_set, hypothesis = ranked_set.candidate_set, ranked_set.context.words
    exact_indices = [
        FIRST_CANDIDATE_INDEX + index
        for index, words in enumerate(tuple(phrase.split()) for phrase in candidate_set.candidates)
        if alignment.error_count
        and set(words) <= set(reference)
        and is_exact_correction(
            WordEdit(candidate_set.start, candidate_set.stop, words),
            hypothesis,
            reference,
            alignment,
        )
    ]
    # Replacing a two-word span of which one word is correct would break that word.
    span_indices = range(candidate_set.start, candidate_set.stop)
    is_fully_wrong = alignment.error_indices.issuperset(span_indices)
    return exact_indices or [UNLISTED_INDEX if is_fully_wrong else KEEP_INDEX]


def _train_ranker(
    ranker: nn.Module, dataset: _RankerDataset, fold: int, stage: StageConfig
) -> None:
    rows = torch.nonzero(dataset.folds != fold)[:, 0]
    shuffled = (rows[torch.randperm(len(rows))] for _ in range(stage.epochs))
    batches = [batch for epoch in shuffled for batch in epoch.split(stage.batch_size) if len(batch)]
    for step in iterate_optimizer_steps(build_optimizer(ranker, stage), range(len(batches))):
        batch = batches[step]
        log_probabilities = ranker(*(tensor[batch] for tensor in dataset.features))
        log_likelihoods = log_probabilities.masked_fill(~dataset.is_correct[batch], -1e4).logsumexp(
            -1
        )
        (-log_likelihoods.mean()).backward()
