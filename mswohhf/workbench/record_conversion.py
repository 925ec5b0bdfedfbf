"""Encoding and decoding of records as JSON, for run files and journals."""

from collections.abc import Iterable

import msgspec

from mswohhf.core.alignment import WordEdit
from mswohhf.serialization.run import EditSchema, RecordSchema, WordErrorSchema
from mswohhf.workbench.records import Record, WordError


class _DecodedRecord(RecordSchema):
    """`RecordSchema`, with each word error's array decoded directly into a `WordError`.

    A run has several word errors per row, so converting them in Python would slow down loading.
    """

    mishearings: tuple[WordError, ...]  # type: ignore[assignment]


def encode_record(record: Record) -> bytes:
    """Encode one record as a JSON object."""
    return msgspec.json.encode(_record_to_schema(record))


def encode_records(records: Iterable[Record]) -> bytes:
    """Encode records as a JSON array."""
    return msgspec.json.encode([*map(_record_to_schema, records)])


def decode_record(content: bytes) -> Record:
    """Decode the result of `encode_record`, or raise `msgspec.DecodeError`."""
    return _record_from_schema(msgspec.json.decode(content, type=_DecodedRecord))


def decode_records(content: bytes) -> list[Record]:
    """Decode the result of `encode_records`, or raise `msgspec.DecodeError`."""
    return [*map(_record_from_schema, msgspec.json.decode(content, type=list[_DecodedRecord]))]


def _record_to_schema(record: Record) -> RecordSchema:
    return RecordSchema(
        id=record.id,
        heard=record.hypothesis,
        score=record.score,
        uncorrected_score=record.uncorrected_score,
        corrections=tuple(
            EditSchema(start=edit.start, stop=edit.stop, words=edit.words)
            for edit in record.corrections
        ),
        label=record.label,
        reference=record.reference,
        true_text_score=record.reference_score,
        words_score=record.text_only_score,
        clip_score=record.audiovisual_score,
        columns=dict(record.columns),
        recogniser=record.recognizer,
        file=record.file,
        sha256=record.sha256,
        start=record.start,
        end=record.end,
        content_key=record.content_key,
        work=record.cache_key,
        trained_on=record.is_in_training_set,
        lacks_a_model=record.is_face_model_missing,
        corrected=record.corrected_text,
        words=record.word_count,
        true_words=record.reference_word_count,
        word_errors=record.word_error_count,
        lost_negation=record.has_lost_negation,
        lost_sentiment_word=record.has_lost_sentiment_word,
        mishearings=tuple(
            WordErrorSchema(
                said=error.reference,
                heard=error.hypothesis,
                touches_sentiment=error.involves_sentiment,
                repaired=error.is_repaired,
            )
            for error in record.word_error_details
        ),
        plain_texts=record.search_text,
    )


def _record_from_schema(schema: _DecodedRecord) -> Record:
    return Record(
        id=schema.id,
        hypothesis=schema.heard,
        score=schema.score,
        uncorrected_score=schema.uncorrected_score,
        corrections=tuple(
            [WordEdit(edit.start, edit.stop, edit.words) for edit in schema.corrections]
        ),
        label=schema.label,
        reference=schema.reference,
        reference_score=schema.true_text_score,
        text_only_score=schema.words_score,
        audiovisual_score=schema.clip_score,
        columns=schema.columns,
        recognizer=schema.recogniser,
        file=schema.file,
        sha256=schema.sha256,
        start=schema.start,
        end=schema.end,
        content_key=schema.content_key,
        cache_key=schema.work,
        is_in_training_set=schema.trained_on,
        is_face_model_missing=schema.lacks_a_model,
        corrected_text=schema.corrected,
        word_count=schema.words,
        reference_word_count=schema.true_words,
        word_error_count=schema.word_errors,
        has_lost_negation=schema.lost_negation,
        has_lost_sentiment_word=schema.lost_sentiment_word,
        word_error_details=schema.mishearings,
        search_text=schema.plain_texts,
    )
