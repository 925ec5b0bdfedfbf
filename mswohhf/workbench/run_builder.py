"""Building a run. Each distinct row is analyzed once, and is journaled as soon as it is done."""

import hashlib
import math
import os
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.core.analysis import Analysis, Failure
from mswohhf.core.config import get_limits
from mswohhf.core.doubt import MethodName
from mswohhf.core.errors import RunFileError
from mswohhf.core.paths import compute_sha256
from mswohhf.core.segment import MODALITIES, Modality, RecognizerName
from mswohhf.media.inputs import gather
from mswohhf.media.items import Item
from mswohhf.media.upload_bundle import TABLE_SUFFIXES
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.pipeline.grouping import group_items
from mswohhf.runtime.fingerprint import compute_fingerprint
from mswohhf.workbench import run_file
from mswohhf.workbench.analysis_bundle import AnalysisBundle, serialize_analysis
from mswohhf.workbench.diagnostic_scores import build_records
from mswohhf.workbench.journal import Journal
from mswohhf.workbench.records import Record, compute_content_key
from mswohhf.workbench.run import RowFailure, Run, RunSettings
from mswohhf.workbench.spreadsheets import rename_reserved_columns

StrPath = str | os.PathLike[str]


def compute_checkpoint_hash(checkpoint: Checkpoint) -> str:
    """Hash the checkpoint's file hashes. Runs store the result, so the formula is fixed."""
    return _hash_repr(sorted(checkpoint.file_hashes.items()))


@dataclass
class RunBuilder:
    """Analyzes items with one or more recognizers, and saves the results as a run."""

    analyzer: Analyzer
    items: Sequence[Item | Failure]
    name: str
    recognizers: Sequence[RecognizerName] = ("whisper",)
    mswom: MethodName | None = None
    modalities: Collection[Modality] = MODALITIES
    input_hashes: Mapping[str, str] = field(default_factory=dict)
    include_method_comparisons: bool = False
    include_effects: bool = False
    reused_count: int = field(default=0, init=False)
    """The number of rows whose results were cached."""

    def __post_init__(self) -> None:
        checkpoint = self.analyzer.checkpoint
        self.settings = RunSettings(
            tuple(dict.fromkeys(self.recognizers)),
            self.mswom or checkpoint.mswom,
            tuple(modality for modality in MODALITIES if modality in self.modalities),
            checkpoint.name,
            compute_checkpoint_hash(checkpoint),
            f"mswohhf {version('mswohhf')}",
        )
        self._training_ids = checkpoint.all_training_ids
        self._hash_clip, self._get_model_mtime = cache(_hash_clip), cache(_get_model_mtime)

    def __len__(self) -> int:
        return len(self.items) * len(self.settings.recognizers)

    def run_without_saving(self) -> Iterator[tuple[RecognizerName, AnalysisBundle | Failure]]:
        """Yield each recognizer's results, without the diagnostic scores of a run's records."""
        for asr in self.settings.recognizers:
            for result in self.analyzer.analyze_many(
                self.items, asr=asr, mswom=self.mswom, modalities=self.modalities
            ):
                yield asr, self._build_bundle(result) if isinstance(result, Analysis) else result

    def run_and_save(
        self, file: Path, journal_path: Path | None = None, previous_runs: Sequence[Run] = ()
    ) -> Iterator[tuple[RecognizerName, AnalysisBundle | Failure]]:
        """Yield each recognizer's results in input order, and then write the run to `file`.

        A row is reused from `previous_runs`, `file` or the journal if its cache key matches.

        Args:
            journal_path: A journal that several batches share. By default, `FILE.partial`.
        """
        if len(self) > (max_rows := get_limits().max_run_rows):
            raise RunFileError(
                f"A run holds at most {max_rows:,} rows, and this has {len(self):,}. "
                "Split the input, or use fewer recognizers."
            )
        run_file.check_output_path(file)
        journal = Journal(journal_path or file.with_name(f"{file.name}.partial"))
        with suppress(RunFileError):
            previous_runs = [*previous_runs, run_file.load(file)]
        reusable_records = [
            (record, run.read_serialized_analysis)
            for run in previous_runs
            if run.read_serialized_analysis
            for record in run.records
            if not record.is_face_model_missing
        ]
        readers = {record.cache_key: reader for record, reader in reusable_records}
        cached_records = {record.cache_key: record for record, _ in reusable_records}
        cached_records |= (journaled_records := journal.read_records())
        readers |= dict.fromkeys(journaled_records, journal.read_serialized_analysis)

        def read_analysis(cache_key: str) -> bytes:
            return readers.get(cache_key, journal.read_serialized_analysis)(cache_key)

        records: list[Record] = []
        failures: list[RowFailure] = []
        run = Run(
            self.name, self.settings, records, failures, self.input_hashes, file.stem, read_analysis
        )
        for asr in self.settings.recognizers:
            cache_keys = [self._compute_cache_key(item, asr) for item in self.items]
            is_uncached = _mark_uncached(cache_keys, cached_records)
            pending_items = [
                (item, cache_key)
                for item, cache_key, needs_analysis in zip(
                    self.items, cache_keys, is_uncached, strict=True
                )
                if needs_analysis
            ]
            new_results = self._analyze_and_journal(pending_items, asr, journal, cached_records)
            failures_by_key: dict[str, Failure] = {}
            for item, row_keys, cache_key, needs_analysis in zip(
                self.items, _assign_row_keys(self.items), cache_keys, is_uncached, strict=True
            ):
                result = next(new_results) if needs_analysis else failures_by_key.get(cache_key)
                if isinstance(result, Failure):
                    failures_by_key[cache_key] = result
                    failures.append(RowFailure(item.id, result.error, asr))
                    yield asr, Failure(item.id, result.error)
                elif isinstance(item, Item):
                    record = cached_records[cache_key]
                    records.append(self._attach_row_metadata(record, item, asr, *row_keys))
                    self.reused_count += not needs_analysis
                    yield asr, result or run.load_bundle(replace(record, id=item.id))
        if records or not run_file.is_run_file(file):  # Never replace a run with an empty one.
            run_file.save(run, file)
        if journal_path:
            journal.delete_rows(record.cache_key for record in records)
        elif records or not journaled_records:
            journal.delete_file()

    def _analyze_and_journal(
        self,
        pending_items: Sequence[tuple[Item | Failure, str]],
        asr: RecognizerName,
        journal: Journal,
        cached_records: dict[str, Record],
    ) -> Iterator[AnalysisBundle | Failure]:
        cache_keys = (cache_key for _, cache_key in pending_items)
        groups = group_items(item for item, _ in pending_items)
        for group, results in self.analyzer.analyze_groups(
            groups, asr, self.mswom, self.modalities
        ):
            outcomes: list[AnalysisBundle | Failure] = []
            scored_rows = []
            for item, result in zip(group, results, strict=True):
                cache_key = next(cache_keys)
                if isinstance(result, Analysis) and isinstance(item, Item):
                    outcomes.append(bundle := self._build_bundle(result))
                    scored_rows.append((cache_key, bundle, item.reference))
                else:
                    outcomes.append(Failure(item.id, str(result)))
            if scored_rows:
                records = build_records(
                    self.analyzer,
                    [(bundle.analysis, reference) for _, bundle, reference in scored_rows],
                )
                rows = [
                    (replace(record, cache_key=cache_key), serialize_analysis(bundle))
                    for record, (cache_key, bundle, _) in zip(records, scored_rows, strict=True)
                ]
                journal.add_rows(rows)
                cached_records |= {record.cache_key: record for record, _ in rows}
            yield from outcomes

    def _build_bundle(self, analysis: Analysis) -> AnalysisBundle:
        analyzer, indices = self.analyzer, range(len(analysis.segments))
        comparisons = tuple(
            tuple(analyzer.ladders(analysis, index))
            for index in indices
            if self.include_method_comparisons
        )
        effects = tuple(
            analyzer.effects(analysis, index) for index in indices if self.include_effects
        )
        return AnalysisBundle(analysis, comparisons, effects)

    def _compute_cache_key(self, item: Item | Failure, asr: RecognizerName) -> str:
        """Hash everything that a row's analysis depends on: not its id, label or other columns.

        The hash covers the source code and some reprs, so any rename changes it. That costs only a
        new analysis: notes and comparisons use `Record.key`.
        """
        if isinstance(item, Failure):
            return _hash_repr(item)
        audio_hash = item.clip and hashlib.sha256(item.clip.waveform.tobytes()).hexdigest()
        clip = item.file and self._hash_clip(item.file), item.span, audio_hash, item.degradation
        settings = replace(self.settings, recognizers=(asr,) * (item.text is None), checkpoint="")
        code = compute_fingerprint(Analyzer.__module__), self.analyzer.config.full_precision
        extras = (
            self.include_method_comparisons,
            self.include_effects,
            item.text is None and self._get_model_mtime(asr),
        )
        return _hash_repr(
            (clip, item.text, item.cues, item.reference, repr(settings), code, extras)
        )[:32]

    def _attach_row_metadata(
        self, record: Record, item: Item, asr: str, row_id: str, content_key: str | None
    ) -> Record:
        start, end = item.span or (None, None)
        return replace(
            record,
            id=row_id,
            content_key=content_key,
            label=item.label,
            columns=rename_reserved_columns(item.columns),
            recognizer=asr,
            is_in_training_set=item.id in self._training_ids,
            file=(item.file_name or str(item.file)) if item.file else None,
            sha256=self._hash_clip(item.file) if item.file else None,
            start=start,
            end=None if end == math.inf else end,
        )


def make_run(
    inputs: StrPath | Iterable[StrPath | Item],
    *,
    save: StrPath | None = None,
    asr: RecognizerName | Sequence[RecognizerName] = "whisper",
    mswom: MethodName | None = None,
    modalities: Collection[Modality] = MODALITIES,
    analyzer: Analyzer | None = None,
) -> Run:
    """Analyze clips, directories, tables and zips, and return the results as a run.

    Args:
        save: The path of the run file. If it exists, its matching rows are reused.
        asr: One recognizer, or several, each of which transcribes every clip.
        mswom: The correction method. By default, the checkpoint's.
        analyzer: By default, a new one with the default checkpoint.
    """
    sources = [inputs] if isinstance(inputs, str | os.PathLike) else [*inputs]
    items = [
        item
        for source in sources
        for item in ([source] if isinstance(source, Item) else gather([source]))
    ]
    paths = [Path(source) for source in sources if not isinstance(source, Item)]
    recognizers = [asr] if isinstance(asr, str) else asr
    builder = RunBuilder(
        analyzer or Analyzer(),
        items,
        derive_run_name(paths, items),
        recognizers,
        mswom,
        modalities,
        hash_input_files(paths),
    )
    with tempfile.TemporaryDirectory(prefix="mswohhf-", ignore_cleanup_errors=True) as directory:
        file = Path(save).expanduser() if save else Path(directory, "run")
        for _ in builder.run_and_save(file):
            pass
        return run_file.load(file, None if save else " and ".join(recognizers), whole=not save)


def derive_run_name(paths: Sequence[Path], items: Sequence[Item | Failure]) -> str:
    """Name a run after its tables, even inside a zip, or else after its only input path."""
    tables = dict.fromkeys(
        item.table_name for item in items if isinstance(item, Item) and item.table_name
    )
    return ", ".join(tables) or (paths[0].resolve().name if len(paths) == 1 else "Clips and texts")


def hash_input_files(paths: Iterable[Path]) -> dict[str, str]:
    """Return the SHA-256 of each readable table, zip and transcript, by path."""
    suffixes = (*TABLE_SUFFIXES, ".zip", ".srt", ".vtt", ".json")
    return {
        str(path): compute_sha256(path)
        for path in paths
        if path.suffix.lower() in suffixes and os.access(path, os.R_OK) and path.is_file()
    }


def _assign_row_keys(items: Sequence[Item | Failure]) -> Iterator[tuple[str, str | None]]:
    """Yield each row's id and `content_key`, with a numeric suffix on duplicates."""
    reserved_ids, counts = {item.id for item in items}, Counter[str]()

    def make_unique(name: str) -> str:
        counts[name] += 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in reserved_ids:
            counts[name] += 1
        return name if counts[name] == 1 else f"{name} ({counts[name]})"

    for item in items:
        text = item.text if isinstance(item, Item) and item.has_generated_id else None
        yield make_unique(item.id), text and make_unique(compute_content_key(text))


def _mark_uncached(cache_keys: Sequence[str], cached_records: Collection[str]) -> list[bool]:
    """Mark the first occurrence of each key that has no cached record."""
    first_indices = {cache_key: index for index, cache_key in reversed([*enumerate(cache_keys)])}
    return [
        first_indices[cache_key] == index and cache_key not in cached_records
        for index, cache_key in enumerate(cache_keys)
    ]


def _hash_clip(file: Path) -> str:
    """Hash a clip. One that is unreadable or too large fails later, so its path suffices."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= get_limits().max_bytes:
            return compute_sha256(file)
    return str(file)


def _get_model_mtime(asr: RecognizerName) -> float:
    """Return when a local ASR model last changed, since it may be retrained in place."""
    files = () if asr in RECOGNIZERS else Path(asr).expanduser().glob("*")
    return max((file.stat().st_mtime for file in files), default=0.0)


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()
