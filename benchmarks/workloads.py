"""The inputs of the speed benchmark. They require MOSI's clips in MSWOHHF_DATA."""

import csv
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from mswohhf.datasets.mosi import list_whole_videos, load_mosi
from mswohhf.media.container import probe_media

# The workload names, which are also the row labels of the report.
SHORT_VIDEO = "Short video"
SHORT_VIDEO_PARAKEET = "With --asr parakeet"
AUDIO_ONLY = "Its sound alone"
WHOLE_VIDEO = "Whole video"
DIRECTORY = "Folder"
TABLE = "Table"


@dataclass(frozen=True)
class Workloads:
    """A random sample of MOSI's training and validation data."""

    warmup_clip: Path
    """A clip that loads the models before timing starts. It is not one of `clips`."""
    clip_directory: Path
    clips: list[Path]
    """The files in `clip_directory`."""
    whole_videos: list[Path]
    table_path: Path
    sentences: list[str]
    """The rows of the table, which are IBM's ASR hypotheses."""


def create_workloads(
    directory: Path, *, clip_count: int, video_count: int, sentence_count: int, seed: int
) -> Workloads:
    """Sample the inputs, and write the clip directory and the table into `directory`."""
    rng = random.Random(seed)
    utterances = [*load_mosi("train"), *load_mosi("valid")]

    # Some of the corpus's clips have no video stream.
    available_clips = [
        clip for utterance in utterances if (clip := utterance.clip) and probe_media(clip).has_video
    ]
    warmup_clip, *sampled_clips = rng.sample(available_clips, clip_count + 1)
    clip_directory = directory / "clips"
    clip_directory.mkdir()
    clips = [
        Path(shutil.copyfile(clip, clip_directory / f"{index:03}.mp4"))
        for index, clip in enumerate(sampled_clips)
    ]

    hypotheses = [text for utterance in utterances if (text := utterance.texts.get("ibm"))]
    sentences = rng.sample(hypotheses, sentence_count)
    table_path = directory / "table.csv"
    with table_path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([sentence] for sentence in sentences)])

    available_videos = list_whole_videos()
    whole_videos = rng.sample(available_videos, min(video_count, len(available_videos)))
    return Workloads(warmup_clip, clip_directory, clips, whole_videos, table_path, sentences)
