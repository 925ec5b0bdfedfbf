"""Times the baseline and the product in one run: `python benchmarks/speed.py`.

It requires Linux, Chromium, MOSI's clips in MSWOHHF_DATA and an otherwise idle machine.
"""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import interfaces
from baseline import Baseline
from class_load import DEFAULT_SESSION_COUNT, run_load_test
from timing import Timings, measure_mean_seconds, measure_python_process
from workloads import (
    AUDIO_ONLY,
    DIRECTORY,
    SHORT_VIDEO,
    SHORT_VIDEO_PARAKEET,
    TABLE,
    WHOLE_VIDEO,
    Workloads,
    create_workloads,
)

from mswohhf.evaluation.table_formats import format_markdown_table
from mswohhf.media.container import probe_media


class BaselineTimings(NamedTuple):
    """The baseline's timings, with its models loaded."""

    workloads: Timings
    stages: Timings
    """The mean for one short video."""
    transcription: Timings
    """faster-whisper alone, by workload."""


def parse_options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--clips", type=int, default=100, help="the clips in the directory")
    parser.add_argument("--videos", type=int, default=3, help="the number of whole videos")
    parser.add_argument("--sentences", type=int, default=686, help="the rows in the table")
    parser.add_argument("--seed", type=int, default=2, help="the seed that samples the inputs")
    parser.add_argument("--device", default="cpu", help="the device of the Python API's timings")
    parser.add_argument(
        "--every",
        dest="stride",
        type=int,
        default=5,
        metavar="N",
        help="time every Nth clip singly, and give the baseline every Nth clip and sentence",
    )
    parser.add_argument(
        "--python-only", action="store_true", help="skip the command line and the app"
    )
    return parser.parse_args()


def measure_baseline(workloads: Workloads, stride: int) -> BaselineTimings:
    """Time the baseline on every `stride`th clip and sentence, and on every whole video.

    The baseline does no batching, so the time of the directory and of the table is extrapolated
    from that sample by length.
    """
    clips, sentences = workloads.clips[::stride], workloads.sentences[::stride]
    with closing(Baseline()) as baseline:
        baseline.process_video(workloads.warmup_clip)
        baseline.timer.total_seconds.clear()
        for clip in clips:
            baseline.process_video(clip)
        stages = baseline.timer.compute_mean_seconds(len(clips))
        clip_seconds = sum(stages.values())
        timings = {
            SHORT_VIDEO: clip_seconds,
            SHORT_VIDEO_PARAKEET: clip_seconds,
            AUDIO_ONLY: clip_seconds - stages["face"],
        }

        transcribe_clip = partial(baseline.transcribe_clip, word_timestamps=False)
        transcription = {SHORT_VIDEO: measure_mean_seconds(transcribe_clip, clips)}
        if videos := workloads.whole_videos:
            transcription[WHOLE_VIDEO] = measure_mean_seconds(transcribe_clip, videos)
            timings[WHOLE_VIDEO] = measure_mean_seconds(baseline.process_video, videos)

        # Whisper pads every clip to 30 s. The other stages' time is proportional to the duration.
        duration_ratio = compute_mean_duration(workloads.clips) / compute_mean_duration(clips)
        other_seconds = (clip_seconds - stages["whisper"]) * duration_ratio
        timings[DIRECTORY] = (stages["whisper"] + other_seconds) * len(workloads.clips)

        sampled_fraction = sum(map(len, sentences)) / sum(map(len, workloads.sentences))
        sample_seconds = measure_mean_seconds(baseline.process_text, sentences) * len(sentences)
        timings[TABLE] = sample_seconds / sampled_fraction
    return BaselineTimings(timings, stages, transcription)


def compute_mean_duration(clips: Sequence[Path]) -> float:
    """Return the mean duration of `clips` in seconds."""
    return sum(probe_media(clip).duration for clip in clips) / len(clips)


def format_speedup(seconds: float | None, baseline_seconds: float) -> str:
    """Format a timing with its speedup over the baseline. None gives an empty cell."""
    return "" if seconds is None else f"{seconds:.3g} s, {baseline_seconds / seconds:.1f}x"


def format_stage_timings(timings: Timings) -> str:
    """List each stage with its milliseconds."""
    return ", ".join(f"{name} {1000 * seconds:.0f}" for name, seconds in timings.items())


def measure_other_interfaces(
    workloads: Workloads, clips: Sequence[Path], baseline: Timings
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Time the command line and the app, and run the load test.

    Args:
        workloads: The inputs.
        clips: The clips to time one at a time.
        baseline: The baseline's seconds for each workload.

    Returns:
        The table cells of each workload by column, and the lines to print below the table.
    """
    mean_duration = compute_mean_duration(clips)
    typical_clip = min(clips, key=lambda clip: abs(probe_media(clip).duration - mean_duration))
    # The baseline's script loads its models and then processes one short video.
    script = measure_python_process(Path(__file__).with_name("baseline.py"), typical_clip)
    startup_seconds = script.seconds - baseline[SHORT_VIDEO]
    command_line, peak_gigabytes = interfaces.measure_command_line(workloads, typical_clip)
    app = interfaces.measure_app(workloads, clips)
    cells = {
        name: {
            "Command line": format_speedup(command_line.get(name), seconds + startup_seconds),
            "App": format_speedup(app.get(name), seconds),
        }
        for name, seconds in baseline.items()
    }
    peak_memory = ", ".join(f"{name} {peak:.2f}" for name, peak in peak_gigabytes.items())
    notes = [
        f"The baseline starts in {startup_seconds:.1f} s.",
        f"mswohhf --help takes {command_line[interfaces.HELP]:.1f} s.",
        f"The app's first page comes after {app[interfaces.FIRST_PAGE]:.1f} s, "
        f"and its first score after {app[interfaces.FIRST_SCORE]:.1f} s.",
        *run_load_test(DEFAULT_SESSION_COUNT, baseline[SHORT_VIDEO]),
        f"Peak memory, GB: {peak_memory}",
    ]
    return cells, notes


def run_benchmark(workloads: Workloads, options: argparse.Namespace) -> None:
    """Time the baseline and then the product, and print a Markdown table with notes."""
    clips = workloads.clips[:: options.stride]
    baseline = measure_baseline(workloads, options.stride)
    timings, stages = interfaces.measure_python_api(workloads, clips, options.device)

    def build_row(label: str, workload: str, baseline_seconds: float) -> dict[str, str]:
        return {
            "Input": label,
            "Baseline": f"{baseline_seconds:.3g} s",
            "Python": format_speedup(timings[workload], baseline_seconds),
        }

    rows = {name: build_row(name, name, seconds) for name, seconds in baseline.workloads.items()}
    notes = [
        f"The short videos last {compute_mean_duration(clips):.1f} s, and the folder's "
        f"{compute_mean_duration(workloads.clips):.1f} s.",
        *(
            f"A whole video lasts {probe_media(video).duration:.0f} s."
            for video in workloads.whole_videos
        ),
        f"Rescoring after an edit: {timings[interfaces.REVISION] / timings[SHORT_VIDEO]:.0%} "
        "of a full analysis.",
        f"The baseline's stages, ms: {format_stage_timings(baseline.stages)}",
        f"Our stages, ms: {format_stage_timings(stages)}",
    ]
    if not options.python_only:
        cells, interface_notes = measure_other_interfaces(workloads, clips, baseline.workloads)
        rows = {name: row | cells[name] for name, row in rows.items()}
        notes += interface_notes
    transcription_rows = [
        dict.fromkeys(rows[name], "")
        | build_row(f"{name}, against faster-whisper alone", name, seconds)
        for name, seconds in baseline.transcription.items()
    ]
    print(format_markdown_table([*rows.values(), *transcription_rows]), "", *notes, sep="\n")


def main() -> None:
    """Run the benchmark on inputs in a temporary directory."""
    options = parse_options()
    with tempfile.TemporaryDirectory() as directory:
        workloads = create_workloads(
            Path(directory),
            clip_count=options.clips,
            video_count=options.videos,
            sentence_count=options.sentences,
            seed=options.seed,
        )
        run_benchmark(workloads, options)


if __name__ == "__main__":
    main()
