"""Reproduction of the paper's Tables 1 to 4, and further measurements. `runner.py` runs them."""

from typing import NamedTuple

from mswohhf.core.segment import MODALITIES, Modality

REPRODUCTION_PARTS = ("1", "2", "3", "4", "corrections", "tone", "fusion", "behaviour")


class Ablation(NamedTuple):
    """The settings of one row of the paper's ablation tables."""

    modalities: tuple[Modality, ...] = MODALITIES
    removed_modules: tuple[str, ...] = ()
    """The modules that are removed from the network."""
    uses_mswom: bool = True
    is_retrained: bool = True
    """If False, the full network is scored with the other modalities masked."""


FULL_MODEL = "full"
MODALITY_ABLATIONS = {
    "voice-and-face-masked": Ablation(("text",), is_retrained=False),
    "face-masked": Ablation(("text", "audio"), is_retrained=False),
    "text": Ablation(("text",)),
    # The other rows with text include its corrections, for which the corrector used the audio.
    "text-uncorrected": Ablation(("text",), uses_mswom=False),
    "audio": Ablation(("audio",)),
    "video": Ablation(("video",)),
    "text+video": Ablation(("text", "video")),
    "text+audio": Ablation(("text", "audio")),
    "audio+video": Ablation(("audio", "video")),
}
MODULE_ABLATIONS = {
    "no-mswom": Ablation(uses_mswom=False),
    "no-tam": Ablation(removed_modules=("tam",)),
    "no-cafm": Ablation(removed_modules=("cafm",)),
    "no-fbafm": Ablation(removed_modules=("fbafm",)),
    "concatenation": Ablation(removed_modules=("tam", "cafm", "fbafm")),
}
ABLATIONS = {FULL_MODEL: Ablation()} | MODALITY_ABLATIONS | MODULE_ABLATIONS
