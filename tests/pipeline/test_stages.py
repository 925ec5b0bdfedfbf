"""Overlapping and grouping change no result."""

from itertools import chain

import numpy as np
import pytest
from clips import write_clip

from mswohhf import Failure, Item
from mswohhf.media.clip import read_clip
from mswohhf.pipeline.grouping import group_items
from mswohhf.pipeline.input_stages import TranscribedInput
from mswohhf.runtime.executor import Executor
from mswohhf.ui.examples import get_examples


class SequentialTasks:
    """A task group that runs each task to completion before the next is submitted."""

    def __init__(self, executor):
        self._pool = executor.model_pool()

    def submit_task(self, function, *arguments):
        # On a model worker, since the thread count changes the rounding.
        result = self._pool.submit(function, *arguments).result()
        return lambda: result

    submit_python_task = submit_task

    def map_stream(self, function, *streams):
        return iter([self.submit_task(function, *row)() for row in zip(*streams, strict=True)])

    map_tasks = map_stream

    def map_batched(self, function, inputs, batch_size):
        return self.map_tasks(lambda value: function([value])[0], inputs)


class SequentialExecutor(Executor):
    """Runs the stages without any overlap."""

    def preload_models(self, *models):
        for model in models:
            model()

    def map_groups(self, function, groups):
        for group in groups:
            yield group, [function(value, SequentialTasks(self)) for value in group]


def test_overlapping_the_stages_changes_no_result(analyzer, monkeypatch, tmp_path, video_path):
    waveform = read_clip(get_examples()[1].path).waveform
    long_clip = write_clip(tmp_path / "long.wav", np.r_[waveform, np.zeros(200_000), waveform])
    items = [
        Item("long", long_clip),
        Item("video", video_path),
        Item("given text", video_path, "I really hated this film."),
        Item("text", text="Not bad at all."),
    ]

    def analyze_items():
        ((_, analyses),) = analyzer.analyze_groups([items], "wav2vec2")
        return [(a.transcript, a.notes, a.list_corrections(), a.score) for a in analyses]

    overlapped = analyze_items()
    monkeypatch.setattr(analyzer, "executor", SequentialExecutor())

    # A GPU batches the utterances that happen to be queued together, which changes the rounding.
    tolerance = 0 if analyzer.get_extractor().get_audio_extractor().batch_size == 1 else 0.02
    assert analyze_items() == [
        (*fields, pytest.approx(score, abs=tolerance)) for *fields, score in overlapped
    ]


def test_groups_keep_the_order_and_the_first_is_small(video_path, tmp_path):
    items = [Item(str(n), video_path) for n in range(20)] + [
        Item("x", tmp_path),
        Failure("y", "bad"),
    ]

    groups = list(group_items(items))

    assert list(chain(*groups)) == items
    assert len(groups[0]) == 1 < max(map(len, groups)) < 20


def test_correcting_while_recognizing_changes_nothing(analyzer, tmp_path):
    waveform = read_clip(get_examples()[1].path).waveform
    clip = write_clip(
        tmp_path / "long.wav", np.concatenate([waveform, np.zeros(200_000), waveform])
    )

    overlapped = analyzer.analyze(clip, asr="wav2vec2")

    assert len(overlapped.segments) == 2
    assert [edit.words for edit in overlapped.list_corrections()] == [("cool",)] * 2

    (rescored,) = analyzer.correct_and_score(
        [TranscribedInput("", [s.source for s in overlapped.segments])], "listening"
    )
    assert rescored.list_corrections() == overlapped.list_corrections()
    assert rescored.score == pytest.approx(overlapped.score, abs=0.02)


def test_clips_scored_together_equal_those_scored_alone(analyzer):
    clips = [example.path for example in get_examples()[1:4]]

    together = analyzer.analyze_many([Item(clip.name, clip) for clip in clips])

    for clip, batched in zip(clips, together, strict=True):
        alone = analyzer.analyze(clip)
        assert (batched.transcript, batched.score) == (
            alone.transcript,
            pytest.approx(alone.score, abs=1e-4),
        )
