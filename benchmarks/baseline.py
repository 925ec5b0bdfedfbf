"""The speed baseline: the same pipeline, assembled from unmodified libraries.

`python benchmarks/baseline.py VIDEO` processes one video from a cold start.
"""

import sys
from contextlib import closing
from itertools import chain
from pathlib import Path

import av
import librosa
import mediapipe
import numpy as np
import torch
from faster_whisper import WhisperModel
from timing import StageTimer
from transformers import AutoTokenizer, BertForMaskedLM, Wav2Vec2ForCTC

from mswohhf.asr.multilingual_whisper import load_ctranslate2_whisper
from mswohhf.core.segment import SAMPLE_RATE, Waveform
from mswohhf.runtime.downloads import FACE_MODEL, TEXT_MODELS, WAV2VEC2, WHISPER

_WAV2VEC2_CHUNK_SAMPLES = 30 * SAMPLE_RATE
_FRAME_INTERVAL_MS = 33


def decode_audio(path: Path) -> Waveform:
    """Decode to 16 kHz mono, like `faster_whisper.decode_audio`, which fails under av 19."""
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    with av.open(path) as container:
        frames = chain(container.decode(audio=0), [None])  # None flushes the resampler.
        blocks = [block.to_ndarray()[0] for frame in frames for block in resampler.resample(frame)]
    return (np.concatenate(blocks) / 2**15).astype(np.float32)


class Baseline:
    """The stock models. `timer` accumulates the seconds that each stage takes."""

    def __init__(self) -> None:
        self.timer = StageTimer()
        self._whisper = WhisperModel(
            str(load_ctranslate2_whisper(WHISPER).directory),
            "cpu",
            compute_type="int8",
            cpu_threads=torch.get_num_threads(),
        )
        self._wav2vec2 = Wav2Vec2ForCTC.from_pretrained(WAV2VEC2.fetch())
        self._bert = BertForMaskedLM.from_pretrained(TEXT_MODELS["bert"].fetch())
        self._tokenizer = AutoTokenizer.from_pretrained(TEXT_MODELS["bert"].fetch())
        vision = mediapipe.tasks.vision
        options = vision.FaceLandmarkerOptions(
            mediapipe.tasks.BaseOptions(str(FACE_MODEL.fetch())),
            vision.RunningMode.VIDEO,
            output_face_blendshapes=True,
        )
        self._landmarker = vision.FaceLandmarker.create_from_options(options)
        self._timestamp_ms = (
            0  # MediaPipe requires it to increase, even from one video to the next.
        )

    def close(self) -> None:
        """Release the face landmarker."""
        self._landmarker.close()

    def transcribe_clip(
        self, path: Path, *, word_timestamps: bool = True
    ) -> tuple[Waveform, list[str]]:
        """Return a clip's waveform, and the text of each segment from greedy decoding."""
        waveform = decode_audio(path)
        segments, _ = self._whisper.transcribe(
            waveform, "en", beam_size=1, temperature=0, word_timestamps=word_timestamps
        )
        return waveform, [segment.text for segment in segments]

    @torch.inference_mode()
    def process_video(self, path: Path) -> str:
        """Run every stage on a video, and return its transcript."""
        with self.timer.measure_stage("whisper"):
            waveform, sentences = self.transcribe_clip(path)
        with self.timer.measure_stage("wav2vec2"):
            for chunk in torch.from_numpy(waveform).split(_WAV2VEC2_CHUNK_SAMPLES):
                self._wav2vec2(chunk[None], output_hidden_states=True)
        with self.timer.measure_stage("librosa"):
            librosa.feature.mfcc(y=waveform, sr=SAMPLE_RATE)
            librosa.pyin(waveform, fmin=65, fmax=500, sr=SAMPLE_RATE)
        with self.timer.measure_stage("face"), av.open(path) as container:
            for frame in container.decode(video=0):
                self._timestamp_ms += _FRAME_INTERVAL_MS
                pixels = frame.to_ndarray(format="rgb24")
                image = mediapipe.Image(mediapipe.ImageFormat.SRGB, pixels)
                self._landmarker.detect_for_video(image, self._timestamp_ms)
        for sentence in sentences:
            self.process_text(sentence)
        return " ".join(sentences)

    @torch.inference_mode()
    def process_text(self, sentence: str) -> None:
        """Predict each token of `sentence` with that token masked, and encode it twice."""
        with self.timer.measure_stage("bert"):
            token_ids = self._tokenizer(sentence, return_tensors="pt").input_ids
            masked_ids = token_ids.repeat(token_ids.shape[1], 1)
            masked_ids.fill_diagonal_(self._tokenizer.mask_token_id)
            self._bert(masked_ids[1:-1])  # The first and last rows mask [CLS] and [SEP].
            for _ in range(2):
                self._bert.bert(token_ids)


if __name__ == "__main__":
    with closing(Baseline()) as baseline:
        print(baseline.process_video(Path(sys.argv[1])))
