"""The bundled example clips. Their speech is synthetic; `assets/make_examples.py` makes them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mswohhf.core.paths import BUNDLE_DIRECTORY
from mswohhf.core.segment import RecognizerName
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_file import load

_ASSETS_DIRECTORY = BUNDLE_DIRECTORY / "assets"
EXAMPLES_RUN_PATH = _ASSETS_DIRECTORY / "examples.run"


@dataclass(frozen=True)
class Example:
    """An entry of `assets/examples.json` or `assets/contrasts/list.json`, whose keys are these."""

    file: str
    """The clip's path, relative to `assets/`."""
    title: str
    reference: str
    """The reference transcript, from which the speech is synthesized."""
    label: float
    """The sentiment of `reference`. A model labeled it, so it suits only a demonstration."""
    tts_voice: str
    """The name of the Piper voice."""
    asr: RecognizerName
    """The recognizer that produces the outcome that `title` describes."""
    snr_db: float | None = None
    """The SNR of the added noise. None adds no noise."""
    smile_curve: Sequence[float] = ()
    """The drawn face's expression over time, from -1 (scowl) to 1 (smile). Empty means no video."""
    pitch_semitones: Sequence[float] = ()
    """A pitch contour that replaces the synthesized one."""

    @property
    def path(self) -> Path:
        return _ASSETS_DIRECTORY / self.file

    def to_request(self) -> AnalysisRequest:
        """Build the request that analyzes this example."""
        return AnalysisRequest(
            self.file,
            self.path.read_bytes(),
            asr=self.asr,
            reference=self.reference,
            is_synthetic=True,
            title=self.title,
        )


def get_examples() -> tuple[Example, ...]:
    """Return the examples that each show one outcome of correction."""
    return _load_example_manifest("examples.json")


def get_contrast_examples() -> tuple[Example, ...]:
    """Return the examples that have the same words, but differ in prosody or facial expression."""
    return _load_example_manifest("contrasts/list.json")


def get_example(file: str) -> Example:
    """Return the example of either list whose `Example.file` is `file`."""
    examples = (*get_examples(), *get_contrast_examples())
    return next(example for example in examples if example.file == file)


@cache
def load_examples_run() -> Run:
    """Load the stored results of all examples: the default checkpoint, on Whisper and wav2vec2."""
    return load(EXAMPLES_RUN_PATH, "Examples")


@cache
def _load_example_manifest(file: str) -> tuple[Example, ...]:
    entries = json.loads((_ASSETS_DIRECTORY / file).read_bytes())
    return tuple(Example(**entry) for entry in entries)
