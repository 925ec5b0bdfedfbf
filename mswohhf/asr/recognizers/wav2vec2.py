"""wav2vec2-base as a recognizer."""

from typing import TYPE_CHECKING

from mswohhf.asr.ctc import decode_characters_greedy
from mswohhf.asr.recognizers import Recognizer
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import FloatArray, Waveform, Word
from mswohhf.runtime.downloads import WAV2VEC2

if TYPE_CHECKING:
    from mswohhf.backends import Backend


class Wav2Vec2Recognizer(Recognizer):
    """A character-level CTC model, whose WER is high enough for studying ASR errors."""

    title, sort_order = "wav2vec2", 2
    is_lexicon_free = True
    fetch_model = staticmethod(WAV2VEC2.fetch)

    def __init__(self, backend: Backend) -> None:
        from mswohhf.asr.wav2vec2_model import Wav2Vec2Model

        self._model = Wav2Vec2Model(backend)

    def encode(self, waveform: Waveform) -> FloatArray:
        return self._model.run(waveform).character_log_probs

    def decode(self, encoded: FloatArray, draft_words: list[Word]) -> list[Word]:
        return decode_characters_greedy(encoded, self._model.alphabet)

    def repair_transcript(self, hypothesis: list[Word], verifier: TranscriptVerifier) -> list[Word]:
        """Return `hypothesis`: CTC decoding visits each frame once, so it cannot loop or skip."""
        return hypothesis
