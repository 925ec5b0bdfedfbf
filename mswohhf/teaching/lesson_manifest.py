"""Converting the analysis requests of a lesson set to and from the schema of its manifest."""

from mswohhf.core.segment import SubtitleCue
from mswohhf.media.degradation import Degradation
from mswohhf.serialization.lesson_set import CueSchema, DegradationSchema, TakeSchema
from mswohhf.teaching.analysis_request import AnalysisRequest


def request_to_schema(request: AnalysisRequest) -> TakeSchema:
    """Convert `request`, without its checkpoint, and with only a marker for its media."""
    return TakeSchema(
        name=request.name,
        media=None if request.media is None else b"",
        text=request.text,
        asr=request.asr,
        degradation=degradation_to_schema(request.degradation),
        said=request.reference,
        synthetic=request.is_synthetic,
        title=request.title,
        cues=tuple(CueSchema(start=cue.start, end=cue.end, text=cue.text) for cue in request.cues),
        checkpoint=None,
    )


def request_from_schema(schema: TakeSchema, media: bytes | None) -> AnalysisRequest:
    """Convert `schema`, with the `media` that the zip holds for it. Its checkpoint is ignored."""
    return AnalysisRequest(
        name=schema.name,
        media=media,
        text=schema.text,
        asr=schema.asr,
        degradation=_degradation_from_schema(schema.degradation),
        reference=schema.said,
        is_synthetic=schema.synthetic,
        title=schema.title,
        cues=tuple(SubtitleCue(start=cue.start, end=cue.end, text=cue.text) for cue in schema.cues),
    )


def degradation_to_schema(degradation: Degradation) -> DegradationSchema:
    """Convert `degradation` for a manifest, or for the output of `mswohhf stress --json`."""
    return DegradationSchema(
        snr_db=degradation.snr_db,
        telephone=degradation.telephone,
        reverb_seconds=degradation.reverb_seconds,
        opus_kbps=degradation.opus_kbps,
        babble_db=degradation.babble_db,
        muffle_hz=degradation.muffle_hz,
        dropout=degradation.dropout,
        reverb_share=degradation.reverb_share,
    )


def _degradation_from_schema(schema: DegradationSchema) -> Degradation:
    return Degradation(
        snr_db=schema.snr_db,
        telephone=schema.telephone,
        reverb_seconds=schema.reverb_seconds,
        opus_kbps=schema.opus_kbps,
        babble_db=schema.babble_db,
        muffle_hz=schema.muffle_hz,
        dropout=schema.dropout,
        reverb_share=schema.reverb_share,
    )
