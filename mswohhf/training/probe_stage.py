"""Fitting the feature standardization and the audio and face probes, with cross-fitting."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from mswohhf.core.segment import FeatureFrames, Segment
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.probes import AudioProbes, ExpressionProbe, apply_stem, build_video_stem
from mswohhf.training.audio_probes import AudioProbeTrainer
from mswohhf.training.face_probe import fit_face_probe, generate_face_variants
from mswohhf.training.training_set import FaceSet, TrainingSet

_FOLD_COUNT = 7
_NO_FOLD = -1


def fit_probes(
    config: ModelConfig, training_set: TrainingSet
) -> tuple[dict[str, Tensor], TrainingSet]:
    """Fit the probes, and replace the features of `training_set` with their outputs.

    Returns:
        The state dictionary of the probes fitted on all speakers, and the transformed training
        set. Each speaker's outputs come from probes fitted without that speaker's fold, because the
        network would otherwise learn to rely on overfitted outputs.
    """
    segments = [example.segment for example in training_set.get_first_version_examples()]
    speaker_videos = [
        (segment.speaker, segment.video.values) for segment in segments if segment.video
    ]
    all_videos = [video for _, video in speaker_videos]
    clip_segments = [segment for segment in segments if segment.audio or segment.video]
    acted_segments = [acted.segment for acted in training_set.acted_audio]
    speakers = dict.fromkeys(segment.speaker for segment in (*clip_segments, *acted_segments))
    fold_by_speaker = {speaker: index % _FOLD_COUNT for index, speaker in enumerate(speakers)}
    audio_trainer = AudioProbeTrainer(
        AudioProbes(config.audio_encoder, config.use_framewise_fusion),
        training_set,
        fold_by_speaker,
    )

    def fit_video_stem(excluded_fold: int) -> nn.Module:
        stem = build_video_stem(config.use_framewise_fusion)
        videos = [
            video for speaker, video in speaker_videos if fold_by_speaker[speaker] != excluded_fold
        ]
        if isinstance(stem, ExpressionProbe):
            fit_face_probe(stem, training_set.faces, videos)
        elif all_videos:
            stem.fit(torch.from_numpy(np.concatenate(all_videos)))
        return stem

    get_audio_stem, get_video_stem = cache(audio_trainer.fit_without_fold), cache(fit_video_stem)
    # These names are attributes of the network, and so checkpoint keys.
    stems = {"voice_stem": get_audio_stem(_NO_FOLD), "face_stem": get_video_stem(_NO_FOLD)}
    outputs_by_id: dict[int, FeatureFrames] = {}

    def apply_cached_stem(
        get_stem: Callable[[int], nn.Module], frames: FeatureFrames, speaker: str | None
    ) -> FeatureFrames:
        """Cache by identity, because the transcripts of an utterance share their frames."""
        if id(frames) not in outputs_by_id:
            outputs_by_id[id(frames)] = apply_stem(get_stem(fold_by_speaker[speaker]), frames)
        return outputs_by_id[id(frames)]

    def apply_out_of_fold_probes(segment: Segment) -> Segment:
        audio, video, speaker = segment.audio, segment.video, segment.speaker
        return replace(
            segment,
            acoustics=None,
            audio=audio and apply_cached_stem(get_audio_stem, audio, speaker),
            video=video and apply_cached_stem(get_video_stem, video, speaker),
        )

    transformed_set = training_set.map_segments(apply_out_of_fold_probes)
    if faces := training_set.faces:
        flat_outputs = get_video_stem(_NO_FOLD)(
            generate_face_variants(faces.values, all_videos).flatten(0, 1)
        )
        face_outputs = flat_outputs.unflatten(0, (len(faces.vote_fractions), -1)).numpy()
        transformed_set = replace(
            transformed_set, faces=FaceSet(face_outputs, faces.vote_fractions)
        )
    return nn.ModuleDict(stems).state_dict(), transformed_set
