"""Every field of a stored class survives serialization, whatever the field is called."""

import random
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from types import NoneType, UnionType
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest

from mswohhf import Degradation, LessonSet, Run, load, save
from mswohhf.core.alignment import WordEdit
from mswohhf.core.analysis import (
    Analysis,
    Effects,
    Failure,
    FrameAblation,
    Internals,
    MethodComparison,
    SegmentAnalysis,
)
from mswohhf.core.doubt import Candidate, CorrectionResult, Doubt, MethodDecision
from mswohhf.core.segment import (
    FeatureFrames,
    RescoredAlternative,
    Segment,
    SubtitleCue,
    UtteranceAudio,
    Word,
)
from mswohhf.evaluation.metrics import Metrics
from mswohhf.models.model_config import ModelConfig
from mswohhf.serialization import analysis, checkpoint, json_output, lesson_set, run
from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lesson_manifest import request_from_schema, request_to_schema
from mswohhf.teaching.lesson_set import LessonEntry
from mswohhf.training.loop import StageConfig
from mswohhf.training.recipe import AugmentationConfig, Recipe
from mswohhf.workbench.analysis_bundle import (
    AnalysisBundle,
    deserialize_analysis,
    serialize_analysis,
)
from mswohhf.workbench.comparison import MetricDifference
from mswohhf.workbench.journal import Journal
from mswohhf.workbench.records import Record, WordError
from mswohhf.workbench.run import RowFailure, RunSettings
from mswohhf.workbench.statistics import CauseSummary, Estimate, Slice, WordConfusion

SEEDS = range(20)
SCHEMAS = {
    AnalysisBundle: analysis.AnalysisBundleSchema,
    Analysis: analysis.AnalysisSchema,
    SegmentAnalysis: analysis.SegmentAnalysisSchema,
    Segment: analysis.SegmentSchema,
    Word: analysis.WordSchema,
    RescoredAlternative: analysis.RivalSchema,
    UtteranceAudio: analysis.SoundSchema,
    FeatureFrames: analysis.FramesSchema,
    CorrectionResult: analysis.FindingsSchema,
    Doubt: analysis.DoubtSchema,
    Candidate: analysis.CandidateSchema,
    Internals: analysis.InternalsSchema,
    MethodComparison: analysis.LadderSchema,
    MethodDecision: analysis.OpinionSchema,
    Effects: analysis.EffectsSchema,
    FrameAblation: analysis.RemovalSchema,
    Record: run.RecordSchema,
    WordEdit: run.EditSchema,
    WordError: run.WordErrorSchema,
    RunSettings: run.SettingsSchema,
    RowFailure: run.RowFailureSchema,
    LessonSet: lesson_set.ManifestSchema,
    LessonEntry: lesson_set.EntrySchema,
    AnalysisRequest: lesson_set.TakeSchema,
    SubtitleCue: lesson_set.CueSchema,
    Degradation: lesson_set.DegradationSchema,
    ModelConfig: checkpoint.DimensionsSchema,
    Recipe: checkpoint.RecipeSchema,
    StageConfig: checkpoint.StageSchema,
    AugmentationConfig: checkpoint.MixingSchema,
    Metrics: checkpoint.MetricsSchema,
    Failure: json_output.FailureJson,
    MetricDifference: json_output.DifferenceJson,
    Estimate: json_output.EstimateJson,
    CauseSummary: json_output.CauseJson,
    Slice: json_output.SliceJson,
    WordConfusion: json_output.ConfusionJson,
}
EXTRA_FIELD_COUNTS = {
    Analysis: 1,  # is_face_model_missing is transient.
    Recipe: 1,  # The model's configuration is stored beside the recipe.
    LessonSet: -1,  # The manifest adds format_version.
}


def generate_value(annotation, rng):
    """Generate a random value of a type, with every field set, so that a new one is included."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if "ndarray" in str(origin).lower():
        # Exact in float16, and with no more columns than a run keeps of the audio features.
        return np.array([rng.choices(range(256), k=3) for _ in range(2)], np.float32)
    if origin is Literal:
        return rng.choice(arguments)
    if origin is UnionType:
        return generate_value(arguments[0] if rng.random() < 0.8 else arguments[-1], rng)
    if origin is tuple:
        item_types = arguments[:1] * rng.randrange(3) if ... in arguments else arguments
        return tuple(generate_value(item_type, rng) for item_type in item_types)
    if origin in (dict, Mapping):
        return dict(generate_value(tuple[*arguments], rng) for _ in range(rng.randrange(3)))
    generators = {
        NoneType: lambda: None,
        bool: lambda: rng.random() < 0.5,
        int: lambda: rng.randrange(1000),
        float: lambda: rng.uniform(-3, 3),
        str: lambda: "".join(rng.choices('ab "\\\né😡', k=8)),
        bytes: lambda: rng.randbytes(8),
    }
    if annotation in generators:
        return generators[annotation]()
    field_types = get_type_hints(annotation)
    return annotation(**{name: generate_value(hint, rng) for name, hint in field_types.items()})


def flatten_value(value):
    """Convert to nested lists, so that `==` also compares arrays and `compare=False` fields."""
    if is_dataclass(value):
        return [type(value), *(flatten_value(getattr(value, f.name)) for f in fields(value))]
    if isinstance(value, np.ndarray):
        return [value.dtype, value.tolist()]
    if isinstance(value, dict):
        return flatten_value([*value.items()])
    if isinstance(value, tuple | list):
        return [type(value), *map(flatten_value, value)]
    return value


def drop_transient_fields(bundle: AnalysisBundle) -> AnalysisBundle:
    segments = []
    for segment in bundle.analysis.segments:
        audio = segment.source.acoustics
        source = replace(
            segment.source,
            acoustics=audio and replace(audio, ctc_log_probs=audio.ctc_log_probs[:0]),
        )
        segments.append(replace(segment, source=source))
    result = replace(bundle.analysis, segments=tuple(segments), is_face_model_missing=False)
    return replace(bundle, analysis=result)


@pytest.mark.parametrize("domain_class", SCHEMAS, ids=lambda domain_class: domain_class.__name__)
def test_schema_has_a_key_for_every_field(domain_class):
    field_count = len(get_type_hints(domain_class)) - EXTRA_FIELD_COUNTS.get(domain_class, 0)

    assert len(SCHEMAS[domain_class].__struct_fields__) == field_count


@pytest.mark.parametrize("seed", SEEDS)
def test_analysis_round_trips(seed):
    bundle: AnalysisBundle = generate_value(AnalysisBundle, random.Random(seed))

    assert flatten_value(deserialize_analysis(serialize_analysis(bundle))) == flatten_value(
        drop_transient_fields(bundle)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_run_round_trips(seed, tmp_path):
    rng = random.Random(seed)
    settings, inputs = generate_value(tuple[RunSettings, dict[str, str]], rng)
    records = [generate_value(Record, rng) for _ in range(3)]
    failures = [generate_value(RowFailure, rng) for _ in range(2)]

    save(
        Run("reviews", settings, records, failures, inputs, read_serialized_analysis=str.encode),
        tmp_path / "a.run",
    )
    loaded = load(tmp_path / "a.run")

    assert flatten_value(loaded.records) == flatten_value(records)
    assert (loaded.settings, loaded.failures, loaded.inputs) == (settings, failures, inputs)
    assert (
        loaded.read_serialized_analysis(loaded.records[0].cache_key)
        == loaded.records[0].cache_key.encode()
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_journal_round_trips(seed, tmp_path):
    record: Record = generate_value(Record, random.Random(seed))

    Journal(tmp_path / "a.partial").add_rows([(record, b"analysis")])

    assert Journal(tmp_path / "a.partial").read_records() == {record.cache_key: record}
    assert Journal(tmp_path / "a.partial").read_serialized_analysis(record.cache_key) == b"analysis"


@pytest.mark.parametrize("seed", SEEDS)
def test_lesson_request_round_trips_without_its_checkpoint(seed):
    request: AnalysisRequest = generate_value(AnalysisRequest, random.Random(seed))

    restored = request_from_schema(request_to_schema(request), request.media)

    assert flatten_value(restored) == flatten_value(replace(request, checkpoint=None))


@pytest.mark.parametrize("seed", SEEDS)
def test_model_config_round_trips(seed):
    config: ModelConfig = generate_value(ModelConfig, random.Random(seed))

    assert ModelConfig.from_schema(config.to_schema()) == config
