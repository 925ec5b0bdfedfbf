"""`Run`: the results of a batch, which can be saved, sliced and compared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from mswohhf.core.analysis import Analysis, Failure
from mswohhf.core.errors import InputError, RunFileError
from mswohhf.serialization.base import to_builtins
from mswohhf.serialization.run import RowFailureSchema, SettingsSchema
from mswohhf.workbench.analysis_bundle import AnalysisBundle, deserialize_analysis
from mswohhf.workbench.records import Record
from mswohhf.workbench.spreadsheets import build_record_row

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RunSettings:
    """The options and checkpoint that produced a run. An empty field is unknown."""

    recognizers: tuple[str, ...] = ()
    mswom: str = ""
    modalities: tuple[str, ...] = ()
    checkpoint: str = ""
    checkpoint_sha256: str = ""
    """The SHA-256 of the list of the checkpoint's file hashes."""
    producer_version: str = ""

    def __str__(self) -> str:
        is_known_by_phrase = {
            " and ".join(self.recognizers): self.recognizers,
            f"{self.checkpoint} checkpoint": self.checkpoint,
            f"MSWOM {self.mswom}": self.mswom,
            "+".join(self.modalities): self.modalities,
        }
        return ", ".join(phrase for phrase, is_known in is_known_by_phrase.items() if is_known)

    @classmethod
    def from_schema(cls, schema: SettingsSchema) -> RunSettings:
        """Create an instance from its stored form."""
        return cls(
            recognizers=schema.recognisers,
            mswom=schema.mswom,
            modalities=schema.modalities,
            checkpoint=schema.checkpoint,
            checkpoint_sha256=schema.checkpoint_sha256,
            producer_version=schema.made_by,
        )

    def to_schema(self) -> SettingsSchema:
        """Convert this instance to its stored form."""
        return SettingsSchema(
            recognisers=self.recognizers,
            mswom=self.mswom,
            modalities=self.modalities,
            checkpoint=self.checkpoint,
            checkpoint_sha256=self.checkpoint_sha256,
            made_by=self.producer_version,
        )


@dataclass(frozen=True)
class RowFailure(Failure):
    """A row of a run that one recognizer could not score."""

    recogniser: str = ""

    @classmethod
    def from_schema(cls, schema: RowFailureSchema) -> RowFailure:
        """Create an instance from its stored form."""
        return cls(id=schema.id, error=schema.error, recogniser=schema.recogniser)

    def to_schema(self) -> RowFailureSchema:
        """Convert this instance to its stored form."""
        return RowFailureSchema(id=self.id, error=self.error, recogniser=self.recogniser)

    def to_dict(self) -> dict[str, Any]:
        """Return an element of `failures` in the output of `mswohhf errors --json`."""
        return to_builtins(self.to_schema())


@dataclass(frozen=True, eq=False)
class Run:
    """The scored rows of a data set, with the settings that produced them."""

    name: str
    """The name of its table or directory. Notes are keyed by it, whatever scored the rows."""
    settings: RunSettings
    records: Sequence[Record] = field(repr=False)
    failures: Sequence[RowFailure] = field(default=(), repr=False)
    inputs: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The SHA-256 of each table, zip and transcript, by name. A clip's is in its record."""
    title: str = ""
    """Its label in tables and figures."""
    read_serialized_analysis: Callable[[str], bytes] | None = field(default=None, repr=False)
    """Returns the serialized analysis for a record's `cache_key`. None if it has only scores."""

    @property
    def analyses(self) -> Sequence[Analysis]:
        """The analysis of each record, deserialized on access."""
        return _LazyAnalyses(self)

    def load_bundle(self, record: Record) -> AnalysisBundle:
        """Deserialize the analysis of `record`, with any method comparisons and effects."""
        if self.read_serialized_analysis is None:
            raise InputError(
                f"The run {self.title} holds scores, and no analyses. "
                "Use a run that was saved by `mswohhf analyze --save`."
            )
        try:
            bundle = deserialize_analysis(self.read_serialized_analysis(record.cache_key))
        except ValueError as error:
            raise RunFileError(
                f"The run {self.title} is damaged at the row {record.id}. Analyze it again."
            ) from error
        return replace(bundle, analysis=replace(bundle.analysis, id=record.id))

    def get_record(self, row_id: str) -> Record:
        """Return the first record with the ID `row_id`, or raise `InputError`."""
        for record in self.records:
            if record.id == row_id:
                return record
        raise InputError(
            f"{self.title} has no scored row '{row_id}'. Give an id from its id column."
        )

    @cached_property
    def columns(self) -> list[str]:
        """The names of the input table's extra columns."""
        return [*{name: None for record in self.records for name in record.columns}]

    def only(self, records: Iterable[Record]) -> Run:
        """Return a copy that has only `records`, and no failures."""
        return replace(self, records=[*records], failures=())

    def split_by_recognizer(self) -> list[Run]:
        """Return one run for each recognizer, since no metric should pool them."""
        return self._runs_by_recognizer

    @cached_property
    def _runs_by_recognizer(self) -> list[Run]:
        if len(self.settings.recognizers) < 2:
            return [self]
        return [
            replace(
                self,
                settings=replace(self.settings, recognizers=(name,)),
                records=[record for record in self.records if record.recognizer == name],
                failures=[failure for failure in self.failures if failure.recogniser == name],
                title=name,
            )
            for name in self.settings.recognizers
        ]

    def of(self, recogniser: str) -> Run:
        """Return the part of the run that one recognizer produced."""
        if recogniser not in (names := self.settings.recognizers):
            raise InputError(
                f"{self.title} has {', '.join(names) or 'no recognizer'}, not '{recogniser}'. "
                "Name one of its recognizers, or none."
            )
        return self.split_by_recognizer()[names.index(recogniser)]

    def build_rows(self) -> list[dict[str, object]]:
        """Return the rows of the CSV export. Failed rows come last, with their `failure`."""
        columns = dict.fromkeys(self.columns)
        empty_row = dict.fromkeys(build_record_row(Record("", "", 0.0, 0.0))) | columns
        scored_rows = [
            empty_row | build_record_row(record) | {**record.columns} for record in self.records
        ]
        return scored_rows + [
            empty_row
            | {"id": failure.id, "recogniser": failure.recogniser, "failure": failure.error}
            for failure in self.failures
        ]

    def to_dataframe(self) -> pd.DataFrame:
        """Return the rows of the CSV export as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.build_rows())


class _LazyAnalyses(Sequence[Analysis]):
    def __init__(self, run: Run) -> None:
        self._run = run

    def __len__(self) -> int:
        return len(self._run.records) if self._run.read_serialized_analysis else 0

    @overload
    def __getitem__(self, index: int) -> Analysis: ...
    @overload
    def __getitem__(self, index: slice) -> list[Analysis]: ...
    def __getitem__(self, index: int | slice) -> Analysis | list[Analysis]:
        indices = range(len(self))[index]
        if isinstance(indices, range):
            return [*map(self.__getitem__, indices)]
        return self._run.load_bundle(self._run.records[indices]).analysis
