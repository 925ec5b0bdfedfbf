"""SpeechBrain, the paper's recognizer. It requires the `speechbrain` extra."""

import re
import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mswohhf.asr.recognizers import Recognizer
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.errors import ResourceUnavailableError
from mswohhf.core.segment import Waveform, Word
from mswohhf.core.text import split_words
from mswohhf.media.normalization import normalize_peak

if TYPE_CHECKING:
    from mswohhf.backends import Backend

DEFAULT_MODEL = "speechbrain/asr-transformer-transformerlm-librispeech"
_INSTALL_INSTRUCTIONS = 'Run `pip install ".[speechbrain]"` in a clone of the project.'
_HYPERPARAMETERS_FILE = "hyperparams.yaml"


class SpeechBrainRecognizer(Recognizer):
    """A SpeechBrain CTC or encoder-decoder model, named by `RuntimeConfig.speechbrain_model`."""

    title, sort_order = "SpeechBrain", 3
    is_pinned = False

    def __init__(self, backend: Backend) -> None:
        if not _is_installed():
            raise ResourceUnavailableError(f"SpeechBrain is not installed. {_INSTALL_INSTRUCTIONS}")
        try:
            _import_torchaudio()
            from speechbrain.inference.ASR import EncoderASR, EncoderDecoderASR
        except (ImportError, OSError) as error:
            raise ResourceUnavailableError(
                f"SpeechBrain could not be imported ({error}). {_INSTALL_INSTRUCTIONS}"
            ) from error
        source = _get_model_source(backend.config)
        directory = _fetch_model(source)
        device = str(backend.device) if backend.device.type == "cuda" else "cpu"
        try:
            # A CTC model names a decoding function. The others have a decoder module.
            hyperparameters = (directory / _HYPERPARAMETERS_FILE).read_text("utf-8")
            is_ctc = re.search(r"^decoding_function:", hyperparameters, re.MULTILINE)
            self._model = (EncoderASR if is_ctc else EncoderDecoderASR).from_hparams(
                str(directory), run_opts={"device": device}
            )
        except Exception as error:  # The YAML file constructs arbitrary objects.
            raise _create_load_error(source, error) from error
        # The beam search stores its state in the model.
        self._lock = threading.Lock()

    @staticmethod
    def fetch_model() -> Path:
        return _fetch_model(_get_model_source(RuntimeConfig.from_environment()))

    @staticmethod
    def is_ready() -> bool:
        source = _get_model_source(RuntimeConfig.from_environment())
        return _is_installed() and _find_local_model(source) is not None

    def encode(self, waveform: Waveform) -> str:
        import torch

        with self._lock, torch.inference_mode():
            batch = torch.from_numpy(normalize_peak(waveform))[None]
            (text,), _ = self._model.transcribe_batch(batch, torch.ones(1))
        return text

    def decode(self, encoded: str, draft_words: list[Word]) -> list[Word]:
        return [*map(Word, split_words(encoded.lower()))]


def _is_installed() -> bool:
    return bool(find_spec("speechbrain") and find_spec("torchaudio"))


def _get_model_source(config: RuntimeConfig) -> str:
    return config.speechbrain_model or DEFAULT_MODEL


def _fetch_model(source: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return _find_local_model(source) or Path(snapshot_download(source))
    except Exception as error:  # huggingface_hub propagates its HTTP library's exceptions.
        raise _create_load_error(source, error) from error


def _find_local_model(source: str) -> Path | None:
    from huggingface_hub import snapshot_download

    if not (directory := Path(source).expanduser()).is_dir():
        try:
            directory = Path(snapshot_download(source, local_files_only=True))
        except OSError, ValueError:
            return None
    return directory if (directory / _HYPERPARAMETERS_FILE).is_file() else None


def _create_load_error(source: str, cause: Exception) -> ResourceUnavailableError:
    return ResourceUnavailableError(
        f"The SpeechBrain model '{source}' could not be loaded ({type(cause).__name__}: "
        f"{str(cause)[:200]}). Set MSWOHHF_SPEECHBRAIN to a hub name or a model directory."
    )


def _import_torchaudio() -> None:
    """Import torchaudio, without its compiled extension if that fails to load.

    The extension does not load with a CPU build of torch, and SpeechBrain's recognizers do not use
    it. torchaudio works without the extension when its loader reports that there is none.
    """
    try:
        import_module("torchaudio")
    except OSError, RuntimeError:
        from unittest.mock import patch

        # The failed import has left this submodule in `sys.modules`.
        with patch.object(sys.modules["torchaudio._extension.utils"], "_load_lib", lambda _: False):
            import_module("torchaudio")
