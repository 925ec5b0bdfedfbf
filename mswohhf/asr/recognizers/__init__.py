"""The speech recognizers. Each is one file in this package, with one subclass of `Recognizer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.core.segment import RecognizerName, Waveform, Word
from mswohhf.runtime.plugins import Plugin

if TYPE_CHECKING:
    from mswohhf.backends import Backend


class Recognizer(Plugin):
    """A speech recognizer. Its methods are called from several threads at once.

    A subclass must define `title`, `fetch_model` and `decode`.
    """

    is_pinned = True
    """Whether the model's revision is fixed. If so, `mswohhf download` always fetches it, and its
    transcripts can be cached."""
    is_lexicon_free = False
    """Whether decoding is lexicon-free. Such a recognizer splits, joins and invents words, so the
    corrector changes its words more readily."""

    def __init__(self, backend: Backend) -> None:
        """Load the model."""

    @staticmethod
    def fetch_model() -> Path:
        """Download the model unless it is cached, and return its directory."""
        raise NotImplementedError

    @staticmethod
    def is_ready() -> bool:
        """Return whether the app should offer this recognizer."""
        return True

    def encode(self, waveform: Waveform) -> Any:
        """Do the work that can run concurrently with Parakeet, and return the input of `decode`."""
        return waveform

    def decode(self, encoded: Any, draft_words: list[Word]) -> list[Word]:
        """Return the hypothesis for an utterance, without word times.

        Args:
            encoded: The result of `encode`.
            draft_words: Parakeet's hypothesis, or an empty list.
        """
        raise NotImplementedError

    def transcribe(self, waveform: Waveform) -> list[Word]:
        """Encode and decode an utterance, without draft words."""
        return self.decode(self.encode(waveform), [])

    def repair_transcript(self, hypothesis: list[Word], verifier: TranscriptVerifier) -> list[Word]:
        """Remove repetition loops from `hypothesis`, and transcribe the speech that it omits."""
        return verifier.repair_transcript(hypothesis, self.transcribe)


RECOGNIZERS = Recognizer.discover_plugins()


def validate_recognizer_name(name: RecognizerName) -> RecognizerName:
    """Return `name` if it is a built-in recognizer, a directory or a possible Hub repository ID.

    Raises:
        ValueError: It is none of these.
    """
    if name in RECOGNIZERS or "/" in name or (name and Path(name).expanduser().is_dir()):
        return name
    raise ValueError(
        f"Unknown recognizer '{name}'. Set asr to one of {', '.join(RECOGNIZERS)}; to a Hugging "
        "Face model ID, such as openai/whisper-small.en; or to a model directory."
    )
