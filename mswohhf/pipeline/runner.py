"""The path from inputs to analyses, in six stages.

    1. Decode            file -> Clip                              for each input
    2. Detect speech     Clip -> utterances                        for each input
    3. Extract features  utterances -> audio and video frames      for each input
    4. Recognize         utterances -> sentences (Segment)         for each input
    5. Correct           sentences -> doubts (CorrectionResult)    for each group of inputs
    6. Score             sentences and doubts -> Analysis          for each group of inputs

`_transcribe_clip` has stages 1 to 4, and `_correct_and_score` has stages 5 and 6. A call on `tasks`
queues work on the executor's threads and returns at once, with an iterator or a function that
blocks until the result is ready. The stages therefore overlap, which changes no result.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, cast

from mswohhf.asr.sentences import split_sentences
from mswohhf.core.analysis import Analysis, Failure
from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import InputError
from mswohhf.core.segment import Modality, RecognizerName, Segment
from mswohhf.correction.methods import CorrectionMethod
from mswohhf.media.clip import Clip, read_clip
from mswohhf.media.degradation import Degradation, prepare_clip
from mswohhf.media.items import Item
from mswohhf.pipeline.input_stages import (
    TranscribedInput,
    VideoFeatures,
    align_text,
    align_transcripts,
    attach_video,
    detect_speech,
    extract_video_features,
    select_modalities,
)
from mswohhf.pipeline.scoring_stages import correct_inputs, score_inputs
from mswohhf.pipeline.validation import (
    describe_clip,
    describe_transcripts,
    describe_untrained_modalities,
    reject_foreign_stream,
    validate_clip,
    validate_item,
    validate_transcripts,
)
from mswohhf.runtime.executor import Executor
from mswohhf.runtime.lazy import Lazy
from mswohhf.runtime.scheduler import TaskGroup

if TYPE_CHECKING:
    from mswohhf.pipeline.extractor import Extractor
    from mswohhf.pipeline.scorer import Scorer

GroupResults = tuple[list[Item | Failure], list[Analysis | InputError]]
"""A group of inputs, and the result of each."""


@dataclass(frozen=True)
class AnalysisOptions:
    """The settings that apply to every input of one call."""

    asr: RecognizerName
    mswom: MethodName
    modalities: Collection[Modality]
    """The requested modalities that the checkpoint was trained on."""
    untrained_modalities: Collection[Modality]
    """The other requested modalities."""
    degradation: Degradation
    """The degradation of items that have none of their own."""


@dataclass(frozen=True)
class _Context:
    """What the inputs of one call share. Each getter loads its model on the first call."""

    options: AnalysisOptions
    executor: Executor
    get_extractor: Callable[[], Extractor]
    get_scorer: Callable[[], Scorer]
    get_correction_method: Lazy[CorrectionMethod]
    get_clip_reader: Callable[[Path], Lazy[Clip]]


@dataclass(frozen=True)
class _PendingInput:
    """The result of stages 1 to 4. The first step of stage 5 may still be running."""

    transcribed: TranscribedInput
    proposal_getters: Sequence[Callable[[], object]]
    """For each sentence, a function that blocks until its correction proposal is ready."""


def run_pipeline(
    groups: Iterable[list[Item | Failure]],
    options: AnalysisOptions,
    get_extractor: Callable[[], Extractor],
    get_scorer: Callable[[], Scorer],
    executor: Executor,
) -> Iterator[GroupResults]:
    """Analyze groups of inputs lazily. Each group is corrected and scored as one batch.

    Args:
        groups: The inputs.
        options: The settings for all inputs.
        get_extractor: Returns the feature extractors. It is not called for text alone.
        get_scorer: Returns the scorer. It is not called if every input fails validation.
        executor: Runs the stages. The next group is transcribed while this one is scored.
    """
    context = _Context(
        options,
        executor,
        get_extractor,
        get_scorer,
        get_correction_method=Lazy(lambda: get_scorer().get_correction_method(options.mswom)),
        # A table may have hundreds of rows that are spans of one file, which is decoded once.
        get_clip_reader=lru_cache(2)(lambda file: Lazy(partial(read_clip, file))),
    )
    for group, results in executor.map_groups(partial(_transcribe_item, context), groups):
        pending_inputs = [result for result in results if isinstance(result, _PendingInput)]
        analyses = iter(_correct_and_score(context, pending_inputs) if pending_inputs else ())
        yield group, [r if isinstance(r, InputError) else next(analyses) for r in results]


def _transcribe_item(context: _Context, entry: Item | Failure, tasks: TaskGroup) -> _PendingInput:
    """Run stages 1 to 4 on a clip. A text without a clip is only split into sentences."""
    options = context.options
    item = validate_item(entry, options.modalities, options.untrained_modalities)
    if item.file or item.clip:
        return _transcribe_clip(context, item, tasks)
    # This thread has all of the cores and no other work, so it loads the models fastest.
    context.get_correction_method()
    sentences, proposals = _submit_proposals(context, _split_given_text(item, [], options), tasks)
    return _PendingInput(_build_input(item, sentences, VideoFeatures(), [], options), proposals)


def _transcribe_clip(context: _Context, item: Item, tasks: TaskGroup) -> _PendingInput:
    options = context.options
    needs_asr = item.text is None and "text" in options.modalities

    # 1. Decode.
    clip = prepare_clip(
        _get_clip_source(context, item),
        item.degradation or options.degradation,
        include_video="video" in options.modalities,
    )
    extractor = context.get_extractor()

    # 2. Detect speech.
    speech = detect_speech(clip)
    validate_clip(item, clip, speech, needs_speech=needs_asr)
    notes = describe_clip(clip, speech)
    _preload_models(context, needs_asr=needs_asr, has_video=clip.has_video)

    # 3. Extract features. The recognizer's encoder is queued first, since it needs none of them.
    if needs_asr:
        recognizer = extractor.get_recognizer(options.asr)
        encodings = tasks.map_tasks(recognizer.encode, [utterance.waveform for utterance in speech])
    audio_extractor = extractor.get_audio_extractor()
    utterances = tasks.map_batched(audio_extractor.encode_audio, speech, audio_extractor.batch_size)
    get_video = tasks.submit_task(extract_video_features, extractor, clip, speech)

    # 4. Recognize, unless the text is given. Each sentence starts stage 5 as soon as it ends.
    if needs_asr:
        transcribe = partial(
            extractor.language_filter.transcribe_utterance, recognizer, is_english=item.is_english
        )
        stream, stream_copy = tee(
            reject_foreign_stream(tasks.map_stream(transcribe, utterances, encodings))
        )
        sentence_stream = split_sentences(
            align_transcripts(stream, options.asr), has_multiple_utterances=len(speech) > 1
        )
        sentences, proposals = _submit_proposals(context, sentence_stream, tasks)
        transcripts = [*stream_copy]
        validate_transcripts(clip, transcripts)
        notes += describe_transcripts(transcripts)
    else:
        sentence_stream = _split_given_text(item, [*utterances], options)
        sentences, proposals = _submit_proposals(context, sentence_stream, tasks)
    return _PendingInput(_build_input(item, sentences, get_video(), notes, options), proposals)


def _correct_and_score(
    context: _Context, pending_inputs: Sequence[_PendingInput]
) -> list[Analysis]:
    inputs = [pending.transcribed for pending in pending_inputs]

    # 5. Correct.
    proposals = [getter() for pending in pending_inputs for getter in pending.proposal_getters]
    corrections = correct_inputs(context.get_correction_method(), inputs, proposals)

    # 6. Score.
    return score_inputs(context.get_scorer(), inputs, corrections, context.options.mswom)


def _get_clip_source(context: _Context, item: Item) -> Clip | Path:
    if item.file and item.span:
        return context.get_clip_reader(item.file)().trim(*item.span)
    return item.clip or cast(Path, item.file)


def _preload_models(context: _Context, *, needs_asr: bool, has_video: bool) -> None:
    """Start to load the models of stages 3, 5 and 6 in the background."""
    extractor, asr = context.get_extractor(), context.options.asr
    if needs_asr and asr not in extractor.recognizer_loaders:
        extractor.get_recognizer(asr)  # An invalid name must fail before other downloads start.
    video_models = [extractor.get_face_extractor] if has_video else []
    context.executor.preload_models(
        extractor.get_audio_extractor, context.get_correction_method, *video_models
    )


def _split_given_text(
    item: Item, utterances: Sequence[Segment], options: AnalysisOptions
) -> Iterator[Segment]:
    """Return the sentences of the item's text, or the bare utterances if text is not scored."""
    if item.text is None or "text" not in options.modalities:
        return iter(utterances or [Segment()])
    return split_sentences(
        align_text(utterances, item.text, item.cues), has_multiple_utterances=len(utterances) > 1
    )


def _submit_proposals(
    context: _Context, sentence_stream: Iterable[Segment], tasks: TaskGroup
) -> tuple[list[Segment], list[Callable[[], object]]]:
    """Queue the first step of correction for each sentence that has words, as it arrives.

    Returns:
        All of the sentences, and the value of `_PendingInput.proposal_getters`.
    """

    def generate_proposal(sentence: Segment) -> object:
        # The worker calls the getter, so that recognition need not wait for the method to load.
        return context.get_correction_method().generate_proposal(sentence)

    sentences, proposal_getters = [], []
    for sentence in sentence_stream:
        sentences.append(sentence)
        if sentence.words:
            proposal_getters.append(tasks.submit_python_task(generate_proposal, sentence))
    return sentences, proposal_getters


def _build_input(
    item: Item,
    sentences: Sequence[Segment],
    video: VideoFeatures,
    audio_notes: Sequence[str],
    options: AnalysisOptions,
) -> TranscribedInput:
    """Attach the video to `sentences`, keep the requested modalities, and collect the notes."""
    notes = [*audio_notes, *video.notes]
    segments = select_modalities(attach_video(sentences, video), options.modalities)
    if not segments:
        problem = f"The input has nothing to score as {' or '.join(options.modalities)}."
        raise InputError(" ".join([problem, *notes, "Choose other modalities."]))
    if options.untrained_modalities and (item.file or item.clip):
        notes.append(describe_untrained_modalities(options.untrained_modalities))
    transcript = item.text or " ".join(word.text for segment in segments for word in segment.words)
    return TranscribedInput(item.id, segments, transcript, tuple(notes), video.is_model_missing)
