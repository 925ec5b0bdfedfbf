"""RAVDESS (Livingstone and Russo, 2018): two neutral sentences, acted with several emotions."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mswohhf.core.paths import get_data_directory

TRAINING_ACTORS = range(1, 17)
TEST_ACTORS = range(17, 21)
VALENCE_BY_EMOTION = {"neutral": 0, "calm": 0, "happy": 1, "sad": -1, "angry": -1, "disgust": -1}
"""Fear and surprise are excluded, because neither indicates the speaker's opinion."""

# Both are in the order of their codes in the file names.
_SENTENCES = ("kids are talking by the door", "dogs are sitting by the door")
_EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")


@dataclass(frozen=True)
class RavdessRecording:
    """One actor's recording of one sentence."""

    id: str
    actor: int
    emotion: str
    """A key of `VALENCE_BY_EMOTION`."""
    sentence: str
    clip: Path


def load_ravdess(actors: Collection[int]) -> list[RavdessRecording]:
    """List the recordings of `actors` in the data directory whose emotion has a valence.

    The files may be WAV or Ogg. A recording that is present in both formats is listed once.
    """
    paths = {
        path.stem: path for path in sorted(get_data_directory().glob("ravdess/Actor_*/03-01-*"))
    }
    recordings = []
    for recording_id, path in paths.items():
        codes = recording_id.split("-")
        if len(codes) != 7 or not "".join(codes).isdecimal():
            continue
        _, _, emotion_code, _, sentence_code, _, actor = map(int, codes)
        if actor in actors and (emotion := _EMOTIONS[emotion_code - 1]) in VALENCE_BY_EMOTION:
            sentence = _SENTENCES[sentence_code - 1]
            recordings.append(RavdessRecording(recording_id, actor, emotion, sentence, path))
    return recordings
