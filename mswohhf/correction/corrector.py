"""The trained corrector of a checkpoint: its count tables, rankers and files."""

import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import load_file, save_file

from mswohhf.core.segment import Segment
from mswohhf.correction.candidates import generate_candidate_sets
from mswohhf.correction.count_models import CorrectionModels, CountTables
from mswohhf.correction.ngrams import Counts
from mswohhf.correction.ranker import RANKER_FOLD_COUNT, CandidateRanker, RankerEnsemble
from mswohhf.correction.ranking_features import collate_features
from mswohhf.correction.rescoring import (
    RESCORING_THRESHOLD,
    MaskedLMRescorer,
    build_masked_span,
    compute_masked_lm_features,
)
from mswohhf.correction.segment_context import RankedCandidates, SegmentContext
from mswohhf.runtime.lazy import Lazy

if TYPE_CHECKING:
    from mswohhf.text_models.language_model import LanguageModel

_RANKERS_FILE = "rankers.safetensors"
_COUNTS_FILE = "counts.json.gz"  # [[n-gram counts, confusion counts], {speaker: fold}]
_FOLDS_FILE = "folds.json.gz"  # [[n-gram counts, confusion counts], ...], one pair for each fold
CORRECTOR_FILE_NAMES = (_RANKERS_FILE, _COUNTS_FILE, _FOLDS_FILE)


class Corrector:
    """Generates and ranks replacement candidates for the spans of a hypothesis.

    It is cross-fitted by speaker: a training speaker's segments are ranked with counts and weights
    that exclude that speaker's fold.

    Args:
        tables: Counts over all of the training data.
        speaker_folds: The fold index of each training speaker.
        load_fold_tables: Returns each fold's contribution to `tables`. It is called lazily, since
            only training speakers need it.
    """

    def __init__(
        self,
        tables: CountTables,
        speaker_folds: dict[str, int],
        load_fold_tables: Callable[[], Sequence[CountTables]],
    ) -> None:
        self._tables = tables
        self.speaker_folds = speaker_folds
        self._fold_tables = Lazy(load_fold_tables)
        self.models = CorrectionModels(tables)
        self._held_out_models = [
            Lazy(partial(self._build_held_out_models, fold)) for fold in range(RANKER_FOLD_COUNT)
        ]
        self.rankers = RankerEnsemble(CandidateRanker)
        self.rescorers = RankerEnsemble(MaskedLMRescorer)
        # "first" and "gap" are the key prefixes in the rankers file.
        self._weights = torch.nn.ModuleDict({"first": self.rankers, "gap": self.rescorers})

    @classmethod
    def load(cls, directory: Path) -> Corrector:
        """Load the corrector from a checkpoint directory."""

        def load_fold_tables() -> list[CountTables]:
            return [*map(_deserialize_tables, _read_json_gzip(directory / _FOLDS_FILE))]

        stored_tables, speaker_folds = _read_json_gzip(directory / _COUNTS_FILE)
        corrector = cls(_deserialize_tables(stored_tables), speaker_folds, load_fold_tables)
        corrector._weights.load_state_dict(load_file(directory / _RANKERS_FILE))
        return corrector

    def save(self, directory: Path) -> None:
        """Write `CORRECTOR_FILE_NAMES` to an existing directory, reproducibly."""
        _write_json_gzip(
            directory / _COUNTS_FILE, [_serialize_tables(self._tables), self.speaker_folds]
        )
        _write_json_gzip(directory / _FOLDS_FILE, [*map(_serialize_tables, self._fold_tables())])
        save_file(self._weights.state_dict(), directory / _RANKERS_FILE)

    def generate_candidates(
        self, segment: Segment, *, include_confident: bool = False
    ) -> list[RankedCandidates]:
        """Generate the candidates and features of each span, without probabilities.

        Args:
            segment: A segment with at least one word.
            include_confident: Whether to keep the spans that the recognizer and Parakeet are both
                confident of.
        """
        fold = self._get_fold(segment)
        context = SegmentContext(
            segment, self.models if fold is None else self._held_out_models[fold]()
        )
        candidate_sets = generate_candidate_sets(context, include_confident=include_confident)
        return [RankedCandidates(context, candidate_set) for candidate_set in candidate_sets]

    def rank_candidates(
        self, segment: Segment, *, include_confident: bool = False
    ) -> list[RankedCandidates]:
        """Generate candidates as `generate_candidates` does, and assign their probabilities."""
        if not (rankings := self.generate_candidates(segment, include_confident=include_confident)):
            return []
        arrays = collate_features([ranking.candidate_set for ranking in rankings])
        features = [*map(torch.from_numpy, arrays)]
        return self.rankers.assign_probabilities(rankings, features, self._get_fold(segment))

    def rescore_with_masked_lm(
        self, segment_rankings: Sequence[list[RankedCandidates]], language_model: LanguageModel
    ) -> list[list[RankedCandidates]]:
        """Rescore the spans without audio that reach `RESCORING_THRESHOLD`, in one batch.

        Args:
            segment_rankings: The result of `rank_candidates` for each segment.
            language_model: The masked language model.

        Returns:
            New lists in the same order. The other spans are unchanged.
        """
        selected = [
            (segment_index, span_index, ranking)
            for segment_index, rankings in enumerate(segment_rankings)
            for span_index, ranking in enumerate(rankings)
            if not ranking.candidate_set.span_features.has_audio
            and ranking.sentiment_change_probability >= RESCORING_THRESHOLD
        ]
        results = [[*rankings] for rankings in segment_rankings]
        features = compute_masked_lm_features(
            [build_masked_span(ranking) for _, _, ranking in selected], language_model
        )
        for (segment_index, span_index, ranking), rows in zip(selected, features, strict=True):
            results[segment_index][span_index] = self._rescore_span(ranking, rows)
        return results

    def _rescore_span(
        self, ranking: RankedCandidates, masked_lm_features: torch.Tensor
    ) -> RankedCandidates:
        keep_probability, first_pass = ranking.keep_probability, ranking.candidate_probabilities
        unlisted_probability = 1 - keep_probability - first_pass.sum()
        probabilities = torch.tensor([keep_probability, unlisted_probability, *first_pass])
        mask = torch.ones(len(first_pass), dtype=torch.bool)
        inputs = probabilities, masked_lm_features[: 1 + len(first_pass)], mask
        (rescored,) = self.rescorers.assign_probabilities(
            [replace(ranking, masked_lm_features=masked_lm_features.numpy())],
            [tensor[None] for tensor in inputs],
            self._get_fold(ranking.context.segment),
        )
        return rescored

    def _get_fold(self, segment: Segment) -> int | None:
        return self.speaker_folds.get(segment.speaker or "")

    def _build_held_out_models(self, fold: int) -> CorrectionModels:
        return CorrectionModels(self._tables.subtract_tables(self._fold_tables()[fold]))


def _serialize_tables(tables: CountTables) -> list[Counts]:
    return [tables.ngrams, tables.confusions]


def _deserialize_tables(stored: Sequence[Counts]) -> CountTables:
    ngrams, confusions = stored
    return CountTables(ngrams=ngrams, confusions=confusions)


def _read_json_gzip(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def _write_json_gzip(path: Path, content: object) -> None:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
