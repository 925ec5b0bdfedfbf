"""Measures the teaching features: `python benchmarks/teaching.py`.

It reports the app's startup time, the latency of Live, and the success rate and duration of the
degradation search behind "Break it for me". The search runs on speechocean762's test speakers,
on whom the corrector was not trained. It requires that corpus in MSWOHHF_DATA, and Chromium.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from app_server import open_browser, serve_app, wait_for_models
from timing import Timings

from mswohhf import Analysis, Analyzer, MswohhfError
from mswohhf.core.lexicon import load_valences
from mswohhf.core.segment import SAMPLE_RATE, RecognizerName, Waveform
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.datasets.utterance import Utterance
from mswohhf.evaluation.table_formats import format_markdown_table
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.playback import encode_wav
from mswohhf.teaching.outcomes import compute_word_outcomes
from mswohhf.teaching.stress import Trial, select_best_trial, stress
from mswohhf.ui.examples import get_contrast_examples, get_examples

_MIN_ABSOLUTE_VALENCE = 1.8
_MAX_CLIP_SECONDS = 6.0
_PAUSE_SECONDS = 1.5
_FAKE_MICROPHONE_FLAGS = ("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream")
_STARTUP_SELECTORS = {"the example's words and score": ".sentiment-label", "its figure": ".scale"}
# It records when each sentence appears, in milliseconds from the opening of the microphone.
_RECORD_SENTENCE_TIMES_SCRIPT = """() => {
  const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  let startTime;
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    startTime = performance.now();
    return stream;
  };
  window.sentenceTimes = [];
  setInterval(() => {
    if (document.querySelectorAll(".live-segment").length > sentenceTimes.length) {
      sentenceTimes.push(performance.now() - startTime);
    }
  }, 20);
}"""


def select_search_clips(skip_count: int, clip_count: int) -> list[tuple[Clip, Utterance]]:
    """Select short test clips that contain a strong sentiment word, in a fixed random order.

    Args:
        skip_count: The number of clips to skip, because they were used to design the search.
        clip_count: The maximum number of clips to return.
    """
    valences = load_valences()
    utterances = [
        utterance
        for utterance in load_speechocean("test")
        if any(
            abs(valences.get(word, 0)) >= _MIN_ABSOLUTE_VALENCE
            for word in utterance.reference_words
        )
    ]
    random.Random(0).shuffle(utterances)
    short_clips = [
        (clip, utterance)
        for utterance in utterances
        if utterance.clip and (clip := read_clip(utterance.clip)).duration <= _MAX_CLIP_SECONDS
    ]
    return short_clips[skip_count:][:clip_count]


def measure_searches(
    clips: list[tuple[Clip, Utterance]], asr: RecognizerName, *, use_reference: bool
) -> dict[str, str]:
    """Run the degradation search on each clip, and return a row of the report.

    Args:
        clips: The output of `select_search_clips`.
        asr: The recognizer under test.
        use_reference: Whether the search is given the reference transcript. Either way, a repair
            counts only if it matches the reference.
    """
    analyzer = Analyzer()
    analyzer.analyze(get_examples()[1].path, asr=asr)  # Load the models before timing starts.
    repairs: list[Trial] = []
    durations = []
    for clip, utterance in clips:
        reference = utterance.texts["true"]
        start = time.perf_counter()
        try:
            trials = [*stress(analyzer, clip, reference if use_reference else None, asr)]
        except MswohhfError:
            trials = []
        best_trial = select_best_trial(trials)
        durations.append(time.perf_counter() - start)
        if best_trial and _is_correct_repair(best_trial, reference):
            repairs.append(best_trial)
        details = (best_trial.degradation, *best_trial.word_outcomes[0]) if best_trial else ()
        print(f"{durations[-1]:.1f} s", reference, *details, sep="; ", file=sys.stderr)
    return {
        "Recogniser": asr,
        "What was said": "Given" if use_reference else "Not given",
        "Speakers": str(len({utterance.speaker for _, utterance in clips})),
        "Found": f"{len(repairs)} of {len(clips)}",
        "Of those, with no damage": str(sum(trial.kind is None for trial in repairs)),
        "Median": f"{median(durations):.1f} s",
        "Under 10 s": f"{sum(seconds < 10 for seconds in durations)} of {len(clips)}",
    }


def _is_correct_repair(trial: Trial, reference: str) -> bool:
    return (
        isinstance(trial.result, Analysis)
        and compute_word_outcomes(trial.result, reference)[0].outcome == "repaired"
    )


def write_microphone_input(path: Path) -> list[float]:
    """Write five examples with pauses as a WAV file, and return each one's last word's end time."""
    analyzer, examples = Analyzer(), get_examples()
    waveforms: list[Waveform] = []
    end_times = []
    for example in (
        examples[0],
        get_contrast_examples()[2],
        examples[-1],
        examples[3],
        examples[1],
    ):
        last_word = analyzer.analyze(example.path, text=example.reference).segments[-1].words[-1]
        end_times.append(sum(map(len, waveforms)) / SAMPLE_RATE + (last_word.end or 0))
        pause_samples = round(_PAUSE_SECONDS * SAMPLE_RATE)
        waveforms.append(np.pad(read_clip(example.path).waveform, (0, pause_samples)))
    path.write_bytes(encode_wav(np.concatenate(waveforms)))
    return end_times


def measure_app(directory: Path) -> Timings:
    """Time the app's startup and the latency of Live, with temporary files in `directory`."""
    microphone_path = directory / "microphone.wav"
    end_times = write_microphone_input(microphone_path)
    capture_flag = f"--use-file-for-fake-audio-capture={microphone_path}"
    timings = {}
    with open_browser(*_FAKE_MICROPHONE_FLAGS, capture_flag) as browser:
        page = browser.new_page()
        start = time.perf_counter()
        with serve_app(XDG_DATA_HOME=str(directory)) as server:
            page.goto(server.url)
            for name, selector in _STARTUP_SELECTORS.items():
                page.wait_for_function(
                    "selector => document.querySelector(selector)", arg=selector, polling=20
                )
                timings[f"From starting the app to {name}"] = time.perf_counter() - start
            wait_for_models(page)
            page.get_by_text("Live", exact=True).click()
            page.evaluate(_RECORD_SENTENCE_TIMES_SCRIPT)
            page.get_by_role("button", name="Start listening").click()
            page.wait_for_function(
                "count => sentenceTimes.length >= count", arg=len(end_times), timeout=60_000
            )
            display_times_ms = page.evaluate("sentenceTimes")
    timings["Live: from a sentence's last word to the screen, median"] = median(
        display_time_ms / 1000 - end_time
        for display_time_ms, end_time in zip(display_times_ms, end_times, strict=False)
    )
    return timings


def main() -> None:
    """Run the benchmark, and print two Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clips", type=int, default=25, help="the clips to search; default: %(default)s"
    )
    parser.add_argument(
        "--skip",
        type=int,
        default=30,
        help="the clips to skip, which were used to design the search; default: %(default)s",
    )
    parser.add_argument(
        "--asr", action="append", help="the recognizer; repeatable; default: wav2vec2"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        timings = measure_app(Path(directory))
    rows = [{"In the app": name, "Time": f"{seconds:.1f} s"} for name, seconds in timings.items()]
    print(format_markdown_table(rows), "\n")
    if options.clips:
        clips = select_search_clips(options.skip, options.clips)
        rows = [
            measure_searches(clips, asr, use_reference=use_reference)
            for asr in options.asr or ["wav2vec2"]
            for use_reference in (True, False)
        ]
        print(format_markdown_table(rows))


if __name__ == "__main__":
    main()
