"""The lazily loaded models that extract a clip's words and features, for training and analysis."""

from functools import lru_cache, partial

from mswohhf.asr.hub_recognizer import HubRecognizer
from mswohhf.asr.language_filter import LanguageFilter
from mswohhf.asr.multilingual_whisper import MultilingualWhisper
from mswohhf.asr.recognizers import RECOGNIZERS, Recognizer
from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.segment import RecognizerName
from mswohhf.features import AudioEncoderName
from mswohhf.features.audio import AudioFeatureExtractor
from mswohhf.features.face import FaceFeatureExtractor
from mswohhf.runtime.executor import get_executor
from mswohhf.runtime.lazy import Lazy


class Extractor:
    """The recognizers, the audio and video feature extractors, and the language filter.

    Each model is loaded on first use.

    Args:
        config: Selects the backend and the thread counts.
        audio_encoder_name: The speech model whose hidden states are the audio features.
    """

    def __init__(self, config: RuntimeConfig, audio_encoder_name: AudioEncoderName) -> None:
        backend, executor = create_backend(config), get_executor(config)
        self.config, self.backend, self.precision = config, backend, backend.precision
        self.audio_encoder_name = audio_encoder_name
        self.get_audio_extractor = Lazy(lambda: AudioFeatureExtractor(backend, audio_encoder_name))
        self.get_face_extractor = Lazy(
            lambda: FaceFeatureExtractor(executor.allocation.worker_count)
        )
        self.recognizer_loaders = {
            name: Lazy(partial(recognizer_class, backend))
            for name, recognizer_class in RECOGNIZERS.items()
        }
        # Only the latest is kept, because a user may try several large models in turn.
        self._get_hub_recognizer = lru_cache(1)(
            lambda name: Lazy(partial(HubRecognizer, name, backend))
        )
        self.language_filter = LanguageFilter(
            self.recognizer_loaders["whisper"],
            Lazy(lambda: MultilingualWhisper(executor.allocation.total_thread_count)),
        )

    def get_recognizer(self, name: RecognizerName) -> Recognizer:
        """Load a built-in recognizer, or else the Hugging Face model or directory `name`."""
        return (self.recognizer_loaders.get(name) or self._get_hub_recognizer(name))()
