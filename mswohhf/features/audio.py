"""Audio features and CTC log-probabilities, from one pass of Parakeet over each utterance."""

from collections.abc import Sequence

import numpy as np
import torch

from mswohhf.asr.ctc import CTC_FRAME_SECONDS
from mswohhf.asr.parakeet import LEADING_PADDING_FRAMES, compute_spectrogram, load_parakeet
from mswohhf.asr.wav2vec2_model import Wav2Vec2Model
from mswohhf.backends import Backend
from mswohhf.backends.base import ParakeetOutput
from mswohhf.core.segment import SAMPLE_RATE, FeatureFrames, FloatArray, Segment, UtteranceAudio
from mswohhf.features import AUDIO_FRAME_SECONDS, AudioEncoderName
from mswohhf.features.prosody import HOP_LENGTH, extract_prosody
from mswohhf.media.normalization import normalize_variance
from mswohhf.media.vad import SpeechSegment

_PROSODY_STEP_SECONDS = HOP_LENGTH / SAMPLE_RATE


class AudioFeatureExtractor:
    """Extracts prosody and a speech model's hidden states from utterances.

    Args:
        backend: Runs the models.
        encoder_name: The model that supplies the hidden states. Parakeet runs in either case.
    """

    def __init__(self, backend: Backend, encoder_name: AudioEncoderName) -> None:
        self._parakeet = load_parakeet(backend)
        self._wav2vec2 = Wav2Vec2Model(backend) if encoder_name == "wav2vec2" else None
        self.batch_size = self._parakeet.batch_size

    def encode_audio(self, utterances: Sequence[SpeechSegment]) -> list[Segment]:
        """Create a segment with audio features and no words for up to `batch_size` utterances."""
        spectrograms = [compute_spectrogram(utterance.waveform) for utterance in utterances]
        return [
            *map(self._build_segment, utterances, self._parakeet.run(spectrograms), strict=True)
        ]

    def _build_segment(self, utterance: SpeechSegment, output: ParakeetOutput) -> Segment:
        waveform, start, end = utterance
        first_frame_time = start - LEADING_PADDING_FRAMES * CTC_FRAME_SECONDS
        frames = self._compute_frames(utterance, output.hidden_states[LEADING_PADDING_FRAMES:])
        return Segment(
            acoustics=UtteranceAudio(start, end, waveform, output.ctc_log_probs, first_frame_time),
            audio=frames,
        )

    def _compute_frames(
        self, utterance: SpeechSegment, parakeet_states: FloatArray
    ) -> FeatureFrames:
        """Concatenate prosody and hidden states, and average them over each audio frame."""
        if self._wav2vec2:
            states = self._wav2vec2.run(utterance.waveform).hidden_states
        else:
            states = parakeet_states.repeat(round(CTC_FRAME_SECONDS / _PROSODY_STEP_SECONDS), 0)
        prosody_steps = extract_prosody(normalize_variance(utterance.waveform))
        steps = np.hstack([prosody_steps[: len(states)], states[: len(prosody_steps)]])
        windows = torch.from_numpy(steps).split(round(AUDIO_FRAME_SECONDS / _PROSODY_STEP_SECONDS))
        times = utterance.start + (np.arange(len(windows)) + 0.5) * AUDIO_FRAME_SECONDS
        values = torch.stack([window.mean(0) for window in windows]).numpy()
        return FeatureFrames(times.astype(np.float32), values)
