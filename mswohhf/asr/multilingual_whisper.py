"""Language identification with multilingual Whisper small, for speech that may not be English."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer
from wordfreq import available_languages

from mswohhf.asr.whisper_encoder import get_max_token_count
from mswohhf.core.segment import Waveform
from mswohhf.media.normalization import normalize_peak
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.downloads import MULTILINGUAL_WHISPER
from mswohhf.runtime.hub import HubModel
from mswohhf.runtime.pretrained import lock_transformers
from mswohhf.runtime.workers import run_in_new_thread

_ENGLISH_PROBABILITY_THRESHOLD = 0.5
_MIN_PROBABILITY_TO_NAME_LANGUAGE = 0.7


class NonEnglishTranscript(NamedTuple):
    """A transcript of an utterance in a language other than English."""

    english_probability: float
    """The probability that the utterance is English."""
    language_code: str
    """The code of the language of `text`."""
    language_name: str
    """The name of the most probable language, or "another language" if it is uncertain."""
    text: str


class CTranslate2Whisper(NamedTuple):
    """A converted Whisper model, with its cache directory and tokenizer."""

    directory: Path
    model: Any
    tokenizer: Tokenizer


def load_ctranslate2_whisper(hub_model: HubModel, **thread_options: int) -> CTranslate2Whisper:
    """Load a Whisper model in CTranslate2, converting and caching it on first use.

    Args:
        hub_model: A Whisper model in the transformers format.
        **thread_options: Passed to `ctranslate2.models.Whisper`, such as `intra_threads`.
    """
    import ctranslate2

    def convert_model(directory: Path) -> None:
        source = hub_model.fetch()
        with lock_transformers():
            converter = ctranslate2.converters.TransformersConverter(str(source))
            converter.convert(str(directory), quantization="int8")
        shutil.copyfile(source / "tokenizer.json", directory / "tokenizer.json")

    def load_model(directory: Path) -> CTranslate2Whisper:
        # The constructor changes the calling thread's OpenMP thread count, which torch also uses.
        create_model = partial(ctranslate2.models.Whisper, compute_type="int8", **thread_options)
        model = run_in_new_thread(partial(create_model, str(directory)))
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        return CTranslate2Whisper(directory, model, tokenizer)

    return load_or_create(f"whisper-int8-{hub_model.revision[:8]}", convert_model, load_model)


class MultilingualWhisper:
    """Identifies an utterance's language, and transcribes it in that language."""

    def __init__(self, thread_count: int) -> None:
        _, self._model, self._tokenizer = load_ctranslate2_whisper(
            MULTILINGUAL_WHISPER, intra_threads=thread_count
        )
        self._feature_extractor = FeatureExtractor()
        self._codes_with_word_lists = {*available_languages("small")} - {"en"}

    def transcribe_non_english(self, waveform: Waveform) -> NonEnglishTranscript | None:
        """Transcribe in the most probable language that has a word list to check the result with.

        Returns:
            None if the utterance is probably English.
        """
        from ctranslate2 import StorageView

        extractor = self._feature_extractor
        window = np.pad(normalize_peak(waveform), (0, extractor.n_samples - len(waveform)))
        log_mel = extractor(window)[None, :, : extractor.nb_max_frames]
        states = self._model.encode(StorageView.from_array(np.ascontiguousarray(log_mel)))
        # Tokens such as "<|en|>", in descending order of probability.
        (ranking,) = self._model.detect_language(states)
        probabilities = {token[2:-2]: probability for token, probability in ranking}
        if probabilities["en"] >= _ENGLISH_PROBABILITY_THRESHOLD:
            return None
        code = next(code for code in probabilities if code in self._codes_with_word_lists)
        prompt = [
            f"<|{token}|>" for token in ("startoftranscript", code, "transcribe", "notimestamps")
        ]
        (result,) = self._model.generate(
            states, [prompt], beam_size=1, max_length=2 * get_max_token_count(waveform)
        )
        from transformers.models.whisper.tokenization_whisper import LANGUAGES

        top_code = next(iter(probabilities))
        is_confident = probabilities[top_code] >= _MIN_PROBABILITY_TO_NAME_LANGUAGE
        name = LANGUAGES[top_code].title() if is_confident else "another language"
        text = self._tokenizer.decode(result.sequences_ids[0])
        return NonEnglishTranscript(probabilities["en"], code, name, text)
