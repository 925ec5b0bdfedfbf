"""Synthesizing speech with Piper, as training data for the corrector."""

import hashlib
import wave
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.lexicon import has_sentiment_word
from mswohhf.datasets.utterance import Utterance
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.downloads import PIPER

# The voice of the bundled examples is excluded, so that it remains unseen.
_VOICES = ("john", "kristin", "bryce")
_LENGTH_SCALES = (0.7, 0.8, 0.9, 1.0)
_WORD_COUNTS = range(4, 19)


def synthesize_utterances(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Synthesize a cached clip for each utterance that has 4 to 18 words and a sentiment word."""
    selected = [
        utterance
        for utterance in utterances
        if len(utterance.reference_words) in _WORD_COUNTS
        and has_sentiment_word(utterance.reference_words)
    ]
    synthesized = []
    for index, utterance in enumerate(selected):
        text, voice = utterance.texts["true"], _VOICES[index % len(_VOICES)]
        settings = text, voice, _LENGTH_SCALES[index % len(_LENGTH_SCALES)]
        name = hashlib.sha256(repr((settings, PIPER.revision)).encode()).hexdigest()[:24]
        clip = load_or_create(
            f"synthetic/{name}.wav", partial(_synthesize_to_file, *settings), Path
        )
        synthesized.append(
            Utterance(utterance.id, utterance.speaker, utterance.label, {"true": text}, clip)
        )
    return synthesized


def _synthesize_to_file(text: str, voice: str, length_scale: float, path: Path) -> None:
    synthesizer = _load_voice(voice)
    from piper_tts import SynthesisConfig

    # Piper's noise is disabled, because it cannot be seeded for each sentence.
    settings = SynthesisConfig(length_scale=length_scale, noise_scale=0.0, noise_w_scale=0.0)
    with wave.open(str(path), "wb") as wav_file:
        synthesizer.synthesize_wav(text, wav_file, settings)


@cache
def _load_voice(name: str) -> Any:
    try:
        from piper_tts import PiperVoice
    except ImportError as error:
        raise ResourceUnavailableError(
            'Training the corrector needs the piper-tts package. Run: pip install -e ".[synthetic]"'
        ) from error
    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(PIPER.fetch_file(model), PIPER.fetch_file(f"{model}.json"))
