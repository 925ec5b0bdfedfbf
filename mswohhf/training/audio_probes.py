"""Ridge regressions from audio features to sentiment, valence and emotional intensity."""

import copy
from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from mswohhf.core.segment import Segment
from mswohhf.models.probes import AUDIO_PROBE_NAMES, AudioProbes, smooth_frames
from mswohhf.training.training_set import TrainingSet

_RIDGE_PENALTIES = {"sentiment": 300.0, "valence": 30.0, "emotion": 30.0}
# Adjacent windows overlap, so every third window has nearly all of the information.
_STRIDE = 3
_SpeakerRows = tuple[str | None, Tensor]
"""A speaker, and a matrix whose columns are the features, a constant 1 and the targets."""


class AudioProbeTrainer:
    """Holds the Gram matrix of each fold, so that fitting without any one fold is cheap."""

    def __init__(
        self, probes: AudioProbes, training_set: TrainingSet, fold_by_speaker: dict[str | None, int]
    ) -> None:
        self._probes, self._training_set = probes, training_set
        segments = (example.segment for example in training_set.get_first_version_examples())
        if features := [segment.audio.values for segment in segments if segment.audio]:
            probes.standardise.fit(torch.from_numpy(np.concatenate(features)))
        rows: dict[int, list[Tensor]] = {}
        for speaker, speaker_rows in self._generate_rows():
            rows.setdefault(fold_by_speaker[speaker], []).append(speaker_rows)
        matrices = ((fold, torch.cat(fold_rows)) for fold, fold_rows in rows.items())
        self._gram_matrices = {fold: matrix.T @ matrix for fold, matrix in matrices}

    def fit_without_fold(self, excluded_fold: int) -> AudioProbes:
        """Fit a copy of the probes on the other folds. Without training data, they output zero."""
        probes = copy.deepcopy(self._probes)
        fold_grams = [gram for fold, gram in self._gram_matrices.items() if fold != excluded_fold]
        if fold_grams:
            gram, width = torch.stack(fold_grams).sum(0), len(probes.probes)
            for column, name in enumerate(AUDIO_PROBE_NAMES):
                regularized = gram[: width + 1, : width + 1].clone()
                regularized.diagonal()[:width] += _RIDGE_PENALTIES[name]
                solution = torch.linalg.solve(regularized, gram[: width + 1, width + 1 + column])
                probes.probes[:, column], probes.offsets[column] = solution[:width], solution[width]
        return probes

    def _generate_rows(self) -> Iterator[_SpeakerRows]:
        examples = [
            example
            for example in self._training_set.get_first_version_examples()
            if example.segment.audio
        ]
        # The labels are centered, because their mean is a property of the corpus, not the audio.
        mean_label = sum(example.label for example in examples) / max(len(examples), 1)
        for example in examples:
            # Spontaneous speech has zero valence and emotion targets, so those probes ignore it.
            target_values = np.array([example.label - mean_label, 0, 0])
            yield self._build_rows(example.segment, target_values, 1.0)
        acted_audio = self._training_set.acted_audio
        counts = Counter(acted.cue.valence for acted in acted_audio)
        for acted in acted_audio:
            # Valence is also the sentiment target. Otherwise that probe would confuse arousal with
            # positive sentiment, and rate anger as positive.
            valence = acted.cue.valence
            target_values = acted.cue.frame_mask[:, None] * [valence, valence, abs(valence)]
            class_weight = len(acted_audio) / len(counts) / counts[valence]
            yield self._build_rows(acted.segment, target_values, class_weight)

    def _build_rows(
        self, segment: Segment, target_values: np.ndarray, weight: float
    ) -> _SpeakerRows:
        """Build regression rows whose total weight is `weight`, whatever the segment's duration."""
        assert segment.audio
        standardized = self._probes.standardise(torch.from_numpy(segment.audio.values))
        targets = torch.from_numpy(target_values).float().expand(len(standardized), -1)
        rows = torch.cat([standardized, torch.ones(len(standardized), 1), targets], 1)
        rows = (
            smooth_frames(rows)[::_STRIDE]
            if self._probes.use_framewise_fusion
            else rows.mean(0)[None]
        )
        return segment.speaker, rows * (weight / len(rows)) ** 0.5
