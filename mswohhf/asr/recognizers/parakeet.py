"""Parakeet CTC 0.6B as a recognizer."""

from mswohhf.asr.recognizers import Recognizer
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import Waveform, Word
from mswohhf.runtime.downloads import PARAKEET


class ParakeetRecognizer(Recognizer):
    """Returns the acoustic model's hypothesis, which is computed for every utterance anyway."""

    title, sort_order = "Parakeet", 1
    fetch_model = staticmethod(PARAKEET.fetch)

    def decode(self, encoded: Waveform, draft_words: list[Word]) -> list[Word]:
        return draft_words

    def repair_transcript(self, hypothesis: list[Word], verifier: TranscriptVerifier) -> list[Word]:
        return hypothesis
