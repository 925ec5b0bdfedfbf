"""Whisper base.en as a recognizer."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from mswohhf.asr.recognizers import Recognizer
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import Waveform, Word
from mswohhf.runtime.downloads import WHISPER

if TYPE_CHECKING:
    from mswohhf.asr.whisper_encoder import WhisperEncoderOutput
    from mswohhf.backends import Backend


class WhisperRecognizer(Recognizer):
    """The default recognizer, which decodes speculatively from Parakeet's hypothesis."""

    title, sort_order = "Whisper", 0
    fetch_model = staticmethod(WHISPER.fetch)

    def __init__(self, backend: Backend) -> None:
        from mswohhf.asr.whisper_decoder import WhisperDecoder
        from mswohhf.asr.whisper_encoder import WhisperEncoder

        self.decoder, self._encoder = WhisperDecoder(backend), WhisperEncoder(backend)

    def encode(self, waveform: Waveform) -> WhisperEncoderOutput:
        return self._encoder.encode(waveform)

    def decode(self, encoded: WhisperEncoderOutput, draft_words: list[Word]) -> list[Word]:
        return self.decoder.decode(encoded, draft_words, timestamps=False)

    def transcribe_with_timestamps(
        self, waveform: Waveform, draft_words: Sequence[Word] = ()
    ) -> list[Word]:
        """Transcribe with timestamp tokens, which cost time but prevent a premature end of text."""
        return self.decoder.decode(self.encode(waveform), draft_words, timestamps=True)

    def compute_no_speech_probability(self, waveform: Waveform) -> float:
        """Compute Whisper's probability that `waveform` contains no speech."""
        return self.decoder.compute_no_speech_probability(self.encode(waveform))

    def repair_transcript(self, hypothesis: list[Word], verifier: TranscriptVerifier) -> list[Word]:
        retry = partial(self.transcribe_with_timestamps, draft_words=verifier.ctc_words)
        return verifier.repair_transcript(hypothesis, self.transcribe, retry)
