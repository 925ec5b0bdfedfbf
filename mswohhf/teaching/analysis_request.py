"""`AnalysisRequest`: the input of one analysis in the app or in a lesson."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mswohhf.core.analysis import Analysis
from mswohhf.core.segment import RecognizerName, SubtitleCue
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.degradation import NO_DEGRADATION, Degradation
from mswohhf.media.items import Item
from mswohhf.pipeline.analyzer import Analyzer


@dataclass(frozen=True)
class AnalysisRequest:
    """An in-memory clip or text, with the recognizer and degradation to apply to it."""

    name: str
    media: bytes | None = field(default=None, repr=False)
    text: str | None = None
    """A given transcript, which replaces ASR."""
    asr: RecognizerName = "whisper"
    degradation: Degradation = NO_DEGRADATION
    reference: str | None = None
    """The reference transcript, if it is known."""
    is_synthetic: bool = False
    title: str | None = None
    """Displayed instead of `name`, which may reveal a word that the class is to guess."""
    cues: tuple[SubtitleCue, ...] = ()
    checkpoint: str | None = None
    """None selects the app's checkpoint."""

    @property
    def cache_key(self) -> int:
        """A hash that identifies the result, without keeping an old upload in memory."""
        asr = self.asr if self.text is None else None
        return hash(
            (self.name, self.media, self.text, self.cues, asr, self.degradation, self.checkpoint)
        )

    @property
    def media_key(self) -> int:
        """A hash that identifies the clip, regardless of the options."""
        return hash((self.name, self.media))

    @contextmanager
    def open_temporary_file(self) -> Iterator[Path]:
        """Write `media` to a file that is deleted when the context exits."""
        with tempfile.TemporaryDirectory(prefix="mswohhf-") as directory:
            file = Path(directory, "clip")
            file.write_bytes(self.media or b"")
            yield file

    def decode_audio(self) -> Clip:
        """Decode the clip's audio, without applying `degradation`."""
        with self.open_temporary_file() as file:
            return read_clip(file).drop_video()

    def run_analysis(self, analyzer: Analyzer) -> Analysis:
        """Analyze the clip or text. A degraded clip skips language identification."""
        with self.open_temporary_file() as file:
            item = Item(
                self.name,
                None if self.media is None else file,
                self.text,
                cues=self.cues,
                is_english=self.degradation != NO_DEGRADATION,
            )
            return analyzer.analyze_item(item, self.asr, degradation=self.degradation)
