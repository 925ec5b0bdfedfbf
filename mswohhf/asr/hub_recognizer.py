"""A recognizer for any CTC or Whisper-style model that the user names and transformers can load."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mswohhf.asr.recognizers import Recognizer
from mswohhf.asr.verification import TranscriptVerifier
from mswohhf.asr.whisper_encoder import get_max_token_count
from mswohhf.backends import Backend
from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.segment import SAMPLE_RATE, Waveform, Word
from mswohhf.core.text import normalize_word, split_words
from mswohhf.media.normalization import normalize_peak, pad_to_min_length
from mswohhf.runtime.hub import fetch_latest_snapshot
from mswohhf.runtime.pretrained import lock_transformers

_LOAD_OPTIONS: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


class HubRecognizer(Recognizer):
    """Runs a user-supplied model in float32. Code in the model's repository is never executed."""

    is_pinned = False

    def __init__(self, name: str, backend: Backend) -> None:
        """Load the model from the directory `name`, or else from the Hub repository of that ID.

        Raises:
            ResourceUnavailableError: The model cannot be fetched, or is not a usable recognizer.
        """
        self.title, self._backend, self._lock = name, backend, threading.Lock()
        directory = Path(name).expanduser()
        if not directory.is_dir():
            directory = fetch_latest_snapshot(name, self._validate_config)
        self._validate_config(directory)
        with lock_transformers():
            import transformers

            class_name = "AutoModelForCTC" if self.is_lexicon_free else "AutoModelForSpeechSeq2Seq"
            try:
                self._feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(
                    directory, **_LOAD_OPTIONS
                )
                self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                    directory, **_LOAD_OPTIONS
                )
                model, loading_info = getattr(transformers, class_name).from_pretrained(
                    directory, dtype=torch.float32, output_loading_info=True, **_LOAD_OPTIONS
                )
            except Exception as error:  # Each file format's loader raises its own types.
                raise self._create_error(_summarize_error(error)) from error
        # transformers initializes missing weights randomly. Only training uses masked_spec_embed.
        if missing_keys := [
            key for key in loading_info["missing_keys"] if "masked_spec_embed" not in key
        ]:
            raise self._create_error(f"it lacks weights, such as {min(missing_keys)}")
        with backend.lock_device():
            self._model = model.to(backend.device)

    def _validate_config(self, directory: Path) -> None:
        """Check the architecture in `config.json`, which can be done before downloading weights."""
        from transformers import (
            MODEL_FOR_CTC_MAPPING,
            MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING,
            AutoConfig,
        )

        if not (directory / "config.json").is_file():
            raise self._create_error("it has no config.json")
        try:
            config = AutoConfig.from_pretrained(directory, **_LOAD_OPTIONS)
        except Exception as error:
            needs_code = "trust_remote_code" in str(error)
            reason = (
                "it requires custom code, which is never executed"
                if needs_code
                else _summarize_error(error)
            )
            raise self._create_error(reason) from error
        self.is_lexicon_free = type(config) in MODEL_FOR_CTC_MAPPING
        if not self.is_lexicon_free and type(config) not in MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING:
            raise self._create_error(
                f"it is a {config.model_type} model, not a CTC or Whisper-style one"
            )

    def _create_error(self, reason: str) -> ResourceUnavailableError:
        return ResourceUnavailableError(
            f"'{self.title}' cannot be used as a recognizer: {reason}. "
            "Set asr to a CTC or Whisper-style model in the transformers format."
        )

    def encode(self, waveform: Waveform) -> list[Word]:
        """Transcribe `waveform` completely, under a lock, as the model may not be thread-safe."""
        from scipy.signal import resample_poly

        sample_rate = self._feature_extractor.sampling_rate
        padded = pad_to_min_length(normalize_peak(waveform))
        samples = resample_poly(padded, sample_rate, SAMPLE_RATE)
        with self._lock, self._backend.lock_device(), torch.inference_mode():
            try:
                inputs = self._feature_extractor(
                    samples, sampling_rate=sample_rate, return_tensors="pt"
                )
                inputs = inputs.to(self._backend.device)
                logits = self._compute_logits(inputs, get_max_token_count(waveform))
            except Exception as error:
                raise self._create_error(
                    f"it failed on the audio ({_summarize_error(error)})"
                ) from error
            probabilities, tokens = logits.float().softmax(-1).max(-1)
            return _build_words(self._decode_tokens, tokens.tolist(), probabilities.tolist())

    def decode(self, encoded: list[Word], draft_words: list[Word]) -> list[Word]:
        return encoded

    def repair_transcript(self, hypothesis: list[Word], verifier: TranscriptVerifier) -> list[Word]:
        if self.is_lexicon_free:
            return hypothesis
        return super().repair_transcript(hypothesis, verifier)

    def _compute_logits(self, inputs: Any, max_token_count: int) -> Tensor:
        """Return logits of shape (frame, vocabulary) for CTC, or else (token, vocabulary)."""
        if self.is_lexicon_free:
            return self._model(**inputs).logits[0]
        settings: dict[str, Any] = {
            "num_beams": 1,
            "do_sample": False,
            "max_new_tokens": max_token_count,
        }
        if getattr(self._model.generation_config, "is_multilingual", False):
            settings |= {"language": "en", "task": "transcribe"}
        output = self._model.generate(
            **inputs, **settings, output_scores=True, return_dict_in_generate=True
        )
        return torch.cat(output.scores)

    def _decode_tokens(self, tokens: Sequence[int]) -> str:
        if not self.is_lexicon_free:
            return str(self._tokenizer.decode(tokens, skip_special_tokens=True))
        # Special tokens are removed after decoding. Without the blank between two equal letters,
        # CTC decoding would merge them: "god" for "good".
        text = self._tokenizer.decode(tokens)
        for special_token in set(self._tokenizer.all_special_tokens):
            text = text.replace(special_token, "")
        return str(text)


def _build_words(
    decode_tokens: Callable[[list[int]], str], tokens: list[int], probabilities: list[float]
) -> list[Word]:
    """Split the decoded text into words, each with the lowest probability among its tokens.

    Only the tokenizer determines the word boundaries, so successive prefixes are decoded.
    """
    text = ""
    min_probabilities: dict[int, float] = {}
    for count, probability in enumerate(probabilities, 1):
        if count > 1 and tokens[count - 1] == tokens[count - 2] and count < len(tokens):
            continue
        previous_text, text = text, decode_tokens(tokens[:count])
        if normalize_word(text[len(previous_text) :]):
            position = len(split_words(text)) - 1
            min_probabilities[position] = min(probability, min_probabilities.get(position, 1.0))
    word_texts = split_words(text.lower() if text.isupper() else text)
    return [
        Word(word, certainty=min_probabilities.get(index, 1.0))
        for index, word in enumerate(word_texts)
    ]


def _summarize_error(error: Exception) -> str:
    first_line, _, _ = str(error).strip().partition("\n")
    return f"{type(error).__name__}: {first_line[:200].rstrip('.')}"
