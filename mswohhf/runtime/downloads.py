"""The models and data files that are downloaded automatically, pinned by commit or checksum."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mswohhf.core.errors import ResourceUnavailableError, UnwritablePathError
from mswohhf.core.paths import compute_sha256, get_data_directory, write_atomically
from mswohhf.runtime.caching import load_or_create
from mswohhf.runtime.hub import HubModel
from mswohhf.runtime.progress import create_progress_bar_class


@dataclass(frozen=True)
class DataFile:
    """A downloadable file of the data directory. A copy that is already there is not verified."""

    name: str
    """The path relative to the data directory."""
    url: str
    sha256: str

    def fetch(self) -> Path:
        """Return the path of the file, downloading it if it is missing.

        If the data directory is read-only, the download goes to the cache.

        Raises:
            ResourceUnavailableError: The download failed.
        """
        target = get_data_directory() / self.name
        try:
            return target if target.exists() else self._download(target)
        except UnwritablePathError, PermissionError:
            return self._fetch_to_cache()

    def read[Content](self, load: Callable[[Path], Content]) -> Content:
        """Fetch the file, and return the result of `load` for its path.

        Args:
            load: Raises ValueError for a corrupt file. The user may have supplied that file, so it
                is left in place, and a copy in the cache is loaded instead.

        Raises:
            ResourceUnavailableError: The file is missing or corrupt, and the download failed.
        """
        file = self.fetch()
        try:
            return load(file)
        except ValueError as error:
            with suppress(ResourceUnavailableError):
                return load(self._fetch_to_cache())
            raise ResourceUnavailableError(
                f"{file} is corrupt ({error}). Replace it with {self.url}"
            ) from error

    def _fetch_to_cache(self) -> Path:
        return load_or_create(f"downloads/{self.name}", self._download, self._verify_checksum)

    def _verify_checksum(self, file: Path) -> Path:
        if compute_sha256(file) != self.sha256:
            raise ValueError(f"its SHA-256 is not {self.sha256}")
        return file

    def _download(self, target: Path) -> Path:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        with (
            write_atomically(target) as temporary_path,
            create_progress_bar_class(self.name)(total=1) as bar,
        ):
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=15)
            try:
                pooch.retrieve(
                    self.url,
                    self.sha256,
                    temporary_path.name,
                    temporary_path.parent,
                    None,
                    downloader,
                )
            except (OSError, ValueError) as error:
                is_checksum_error = type(error) is ValueError
                cause = "checksum mismatch" if is_checksum_error else type(error).__name__
                raise ResourceUnavailableError(
                    f"{self.name} could not be downloaded ({cause}). "
                    f"Save {self.url} as {get_data_directory() / self.name}"
                ) from error
        return target


_WHISPER_FILES = (*HubModel.extra_files, "generation_config.json")
TEXT_MODELS = {
    "roberta": HubModel("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"),
    "roberta-large": HubModel(
        "FacebookAI/roberta-large", "722cf37b1afa9454edce342e7895e588b6ff1d59"
    ),
    "roberta-large-mnli": HubModel(
        "FacebookAI/roberta-large-mnli", "2a8f12d27941090092df78e4ba6f0928eb5eac98"
    ),
    "bert": HubModel("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594"),
}
WHISPER = HubModel(
    "openai/whisper-base.en", "911407f4214e0e1d82085af863093ec0b66f9cd6", _WHISPER_FILES
)
MULTILINGUAL_WHISPER = HubModel(
    "openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d", _WHISPER_FILES
)
PARAKEET = HubModel("nvidia/parakeet-ctc-0.6b", "ad09ba1cc62743fbc9814de5d2016fca9096485a")
WAV2VEC2 = HubModel(
    "facebook/wav2vec2-base-960h", "22aad52d435eb6dbaf354bdad9b0da84ce7d6156", ("vocab.json",)
)
PIPER = HubModel("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")

FACE_MODEL = DataFile(
    "models/face_landmarker.task",
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/"
    "face_landmarker.task",
    "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff",
)

_GITHUB_URL = "https://raw.githubusercontent.com"
_LABELS_URL = f"{_GITHUB_URL}/Novaryn-lab/CLCFI/e8f641b1d83ae2e964c510b97b4e2c9fcee23d39"
_SWRM_URL = f"{_GITHUB_URL}/albertwy/SWRM/11b1d69d00e2ac8e4303f13eff77d2cd0397ca70"
MOSI_LABELS = DataFile(
    "mosi/label.csv",
    f"{_LABELS_URL}/CMU-MOSI/label.csv",
    "dec8b0affc5c7c923688040f091dddb61966afc729f54630ef91d3f51624b821",
)
MOSEI_LABELS = DataFile(
    "mosei/label.csv",
    f"{_LABELS_URL}/CMU-MOSEI/label.csv",
    "52d885bd1e8b29a4c06a69e2b1dd67dd02f7bcbdfa38ad918144fd5673a83521",
)
MOSI_TRANSCRIPTS = {
    source: DataFile(
        f"mosi/transcripts/mosi_asr_{source}.txt", f"{_SWRM_URL}/mosi_asr_{source}.txt", sha256
    )
    for source, sha256 in {
        "speechbrain": "136ecf08ecfe3619b2a3d097a3df7ee9b9486ab431a2b379a39bdd7d2e3c859c",
        "ibm": "914378e456e3e761ad526669a3a79e7cd60d25fcf5a06139b251d81a24f8ca60",
        "iflytek": "6715061e996246a18c2b2d45c03f1cafff9eea50ebc2ab23cc39cc0897c152d6",
    }.items()
}
SST = DataFile(
    "sst.zip",
    f"{_GITHUB_URL}/Observeai-Research/Phoneme-BERT/c5343806b6b6738e19c17fcb1b500833934180ba/"
    "phomeme-bert-data/downstream-datasets/sst.zip",
    "ebd8da84ec255a6c6e1421a8315a57f3d7d0cf11289b335ad29efab23429bc4c",
)
SIMS_LABELS = DataFile(
    "sims/label.csv",
    f"{_LABELS_URL}/CH-SIMS/label.csv",
    "35b68879e43d36b5d781c175096dd43290567f6a6e581fccfde74e5385c36f52",
)
FERPLUS_VOTES = DataFile(
    "ferplus/fer2013new.csv",
    f"{_GITHUB_URL}/microsoft/FERPlus/ae2128abf776409c93e50cf7c9d87180673314e6/fer2013new.csv",
    "9206e20d62f56475939f516847d61753e4860caeac9718b560129541b776fc2c",
)
DATA_FILES = (MOSI_LABELS, MOSEI_LABELS, *MOSI_TRANSCRIPTS.values(), FACE_MODEL)
