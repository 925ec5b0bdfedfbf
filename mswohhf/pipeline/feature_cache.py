"""A disk cache of the results of stages 1 to 4 for a corpus's clips.

It calls the same functions as `runner.py`, with these differences:

- A corpus is English speech, so its utterances are not checked for language or hallucination.
- A degraded clip is decoded without its video.
- Segments are utterances. A caller that scores them splits them into sentences.
- Waveforms and face thumbnails are not stored.
"""

import json
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from mswohhf.asr.language_filter import UtteranceTranscript
from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.paths import compute_sha256
from mswohhf.core.segment import (
    FeatureFrames,
    RecognizerName,
    RescoredAlternative,
    Segment,
    UtteranceAudio,
    Waveform,
    Word,
)
from mswohhf.media.degradation import NO_DEGRADATION, Degradation, prepare_clip
from mswohhf.pipeline.extractor import Extractor
from mswohhf.pipeline.input_stages import (
    align_transcripts,
    attach_video,
    detect_speech,
    extract_video_features,
)
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.executor import get_executor
from mswohhf.runtime.fingerprint import compute_fingerprint


class FeatureCache:
    """Features and transcripts, keyed by clip, degradation, precision and code fingerprint."""

    def __init__(self, extractor: Extractor) -> None:
        self._directory_name = f"features-{compute_fingerprint(__name__)}-{extractor.precision}"
        self._extractor, self._executor = extractor, get_executor(extractor.config)

    def get_features(self, path: Path, degradation: Degradation = NO_DEGRADATION) -> list[Segment]:
        """Return the clip's utterances with their audio and video features, but without words."""
        suffix = f"{self._extractor.audio_encoder_name}.safetensors"
        return load_or_create(
            self._build_key(path, degradation, suffix),
            lambda file: _save_features(self._extract_features(path, degradation), file),
            _load_features,
        )

    def get_transcribed_segments(
        self, path: Path, asr: RecognizerName, degradation: Degradation = NO_DEGRADATION
    ) -> list[Segment]:
        """Return the utterances in which `asr` recognizes words, with those words and features.

        The words are cached only if the recognizer's model is pinned.
        """
        utterances = self.get_features(path, degradation)
        if (plugin := RECOGNIZERS.get(asr)) and plugin.is_pinned:
            word_lists = load_or_create(
                self._build_key(path, degradation, f"{asr}.json"),
                lambda file: _save_words(self._recognize(path, degradation, utterances, asr), file),
                _load_words,
            )
            is_lexicon_free = plugin.is_lexicon_free
        else:
            word_lists = self._recognize(path, degradation, utterances, asr)
            is_lexicon_free = self._extractor.get_recognizer(asr).is_lexicon_free
        transcripts = (
            UtteranceTranscript(
                replace(utterance, is_lexicon_free=is_lexicon_free),
                (acoustics.start, acoustics.end),
                words,
                [],
            )
            for utterance, words in zip(utterances, word_lists, strict=True)
            if (acoustics := utterance.acoustics)
        )
        return [*align_transcripts(transcripts, asr)]

    def _extract_features(self, path: Path, degradation: Degradation) -> list[Segment]:
        extractor = self._extractor
        clip = prepare_clip(path, degradation, include_video=degradation == NO_DEGRADATION)
        if clip.has_video:
            # Raise if the face model is missing. Analysis continues without it, but a cache entry
            # made without it would stay wrong.
            extractor.get_face_extractor()
        speech, audio_extractor = detect_speech(clip), extractor.get_audio_extractor()
        with self._executor.create_task_group() as tasks:
            utterances = tasks.map_batched(
                audio_extractor.encode_audio, speech, audio_extractor.batch_size
            )
            get_video = tasks.submit_task(extract_video_features, extractor, clip, speech)
            return attach_video(utterances, get_video())

    def _recognize(
        self,
        path: Path,
        degradation: Degradation,
        utterances: Sequence[Segment],
        asr: RecognizerName,
    ) -> list[list[Word]]:
        recognizer = self._extractor.get_recognizer(asr)
        # The cached features have no waveforms, so those are decoded again.
        speech = detect_speech(prepare_clip(path, degradation, include_video=False))
        waveforms = [utterance.waveform for utterance in speech]

        def recognize_words(pair: tuple[Segment, Waveform]) -> list[Word]:
            utterance, waveform = pair
            acoustics = utterance.acoustics and replace(utterance.acoustics, waveform=waveform)
            return self._extractor.language_filter.transcribe_utterance(
                recognizer,
                replace(utterance, acoustics=acoustics),
                recognizer.encode(waveform),
                skip_checks=True,
            ).words

        with self._executor.create_task_group() as tasks:
            return [*tasks.map_tasks(recognize_words, zip(utterances, waveforms, strict=True))]

    def _build_key(self, path: Path, degradation: Degradation, suffix: str) -> str:
        stem = "-".join([compute_sha256(path)[:24], *map(str, astuple(degradation))])
        return f"{self._directory_name}/{stem}.{suffix}"


def _save_words(word_lists: Sequence[Sequence[Word]], file: Path) -> None:
    def encode_word(word: Word) -> dict[str, Any]:
        log_probs = word.character_log_probs
        return {
            "text": word.text,
            "start": word.start,
            "end": word.end,
            "certainty": word.certainty,
            "alternatives": word.alternatives,
            "rescored_alternatives": word.rescored_alternatives,
            "character_log_probs": None if log_probs is None else log_probs.tolist(),
        }

    file.write_text(json.dumps([[*map(encode_word, words)] for words in word_lists]))


def _load_words(file: Path) -> list[list[Word]]:
    def decode_word(entry: dict[str, Any]) -> Word:
        return Word(
            text=entry["text"],
            start=entry["start"],
            end=entry["end"],
            certainty=entry["certainty"],
            alternatives=tuple(map(tuple, entry["alternatives"])),
            rescored_alternatives=tuple(
                RescoredAlternative(*values) for values in entry["rescored_alternatives"]
            ),
            character_log_probs=entry["character_log_probs"]
            and np.array(entry["character_log_probs"]),
        )

    return [[*map(decode_word, entries)] for entries in json.loads(file.read_bytes())]


def _save_features(segments: list[Segment], file: Path) -> None:
    all_acoustics = [segment.acoustics for segment in segments if segment.acoustics]
    spans = [(acoustics.start, acoustics.end, acoustics.ctc_start) for acoustics in all_acoustics]
    arrays = {"spans": np.array(spans)}
    for index, (segment, acoustics) in enumerate(zip(segments, all_acoustics, strict=True)):
        arrays[f"{index}/ctc_log_probs"] = acoustics.ctc_log_probs
        for modality, frames in (("audio", segment.audio), ("video", segment.video)):
            if frames:
                arrays[f"{index}/{modality}/times"] = frames.times
                arrays[f"{index}/{modality}/values"] = frames.values
    save_file(arrays, file)


def _load_features(file: Path) -> list[Segment]:
    arrays = load_file(file)

    def read_frames(prefix: str) -> FeatureFrames | None:
        times = arrays.get(f"{prefix}/times")
        return None if times is None else FeatureFrames(times, arrays[f"{prefix}/values"])

    return [
        Segment(
            acoustics=UtteranceAudio(
                start, end, np.zeros(0, np.float32), arrays[f"{index}/ctc_log_probs"], ctc_start
            ),
            audio=read_frames(f"{index}/audio"),
            video=read_frames(f"{index}/video"),
        )
        for index, (start, end, ctc_start) in enumerate(arrays["spans"].tolist())
    ]
