"""The argument parser: every command, with its options and help text."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mswohhf import MswohhfError, __version__
from mswohhf.asr.recognizers import RECOGNIZERS, validate_recognizer_name
from mswohhf.core.segment import MODALITIES, SAMPLE_RATE, Modality, RecognizerName
from mswohhf.correction.methods import CORRECTION_METHODS
from mswohhf.training.reproduction import ABLATIONS, REPRODUCTION_PARTS

type _AddCommand = Callable[..., ArgumentParser]

_REPORT_FORMATS = ("text", "json", "markdown", "latex", "csv")
_RUN_HELP = (
    "a run file; RUN:RECOGNIZER for one recognizer's rows; "
    "or mosi:SET:CHECKPOINT for shipped predictions"
)
_SLICE_HELP = "slice by a column of the table, or by length, wer, cause or polarity"


def build_parser() -> ArgumentParser:
    """Build the parser. It stores the name of the selected command as `command`."""
    parser = ArgumentParser(
        "mswohhf",
        description="Score the sentiment of English speech from text, audio and video, "
        "and correct the sentiment words that ASR got wrong.",
    )
    parser.add_argument("--version", action="version", version=f"mswohhf {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, description: str, **settings: Any) -> ArgumentParser:
        return subparsers.add_parser(name, help=description, description=description, **settings)

    _add_app_command(add_command)
    _add_analyze_command(add_command)
    _add_errors_command(add_command)
    _add_compare_command(add_command)
    _add_report_command(add_command)
    _add_export_command(add_command)
    _add_notes_command(add_command)
    _add_stress_command(add_command)
    _add_live_command(add_command)
    _add_lesson_command(add_command)
    _add_evaluate_command(add_command)
    _add_reproduce_command(add_command)
    _add_train_command(add_command)
    _add_download_command(add_command)
    return parser


def get_requested_modalities(options: Namespace) -> list[Modality]:
    """Return the modalities that `--without` does not exclude.

    Raises:
        MswohhfError: It excludes all of them.
    """
    modalities = [modality for modality in MODALITIES if modality not in options.without]
    if not modalities:
        raise MswohhfError(
            f"--without excludes every modality ({', '.join(MODALITIES)}). Keep at least one."
        )
    return modalities


def get_requested_recognizers(options: Namespace) -> list[RecognizerName]:
    """Return the distinct values of `--asr` in order, or else the command's default."""
    return [*dict.fromkeys(options.asr or [options.default_asr])]


def _add_app_command(add_command: _AddCommand) -> None:
    parser = add_command(
        "app", "start the app; other options are passed to `streamlit run`", allow_abbrev=False
    )
    parser.add_argument(
        "--class",
        dest="class_mode",
        action="store_true",
        help="serve a class: listen on the network, accept only short clips and store nothing",
    )


def _add_analyze_command(add_command: _AddCommand) -> None:
    parser = add_command("analyze", "score clips, directories, tables, zips or text")
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="a clip, a directory of clips, a table or a zip"
    )
    _add_model_options(parser)
    _add_modality_option(parser)
    parser.add_argument(
        "--mswom",
        choices=CORRECTION_METHODS,
        help="the correction method; default: the checkpoint's",
    )
    parser.add_argument(
        "--ladder",
        action="store_true",
        help="for each doubted word, print every correction method's choice, reason and score",
    )
    parser.add_argument(
        "--effects",
        action="store_true",
        help="print each modality's and word's contribution, and the most attended frames",
    )
    parser.add_argument("--save", type=Path, metavar="RUN", help="also write a run file")
    _add_format_options(parser, ("json", "csv", "srt", "vtt", "txt"), default=None)
    text_source = parser.add_mutually_exclusive_group()
    text_source.add_argument("--text", help="the text to score; with one clip, its transcript")
    text_source.add_argument(
        "--transcript",
        type=Path,
        metavar="FILE",
        help="one clip's transcript, as SRT, WebVTT or Whisper's JSON",
    )


def _add_errors_command(add_command: _AddCommand) -> None:
    parser = add_command("errors", "print a run's metrics, error causes and word confusions")
    parser.add_argument("run", metavar="RUN", help=_RUN_HELP)
    parser.add_argument(
        "--all-words", action="store_true", help="list the confusions of every word"
    )
    _add_printed_report_options(parser)


def _add_compare_command(add_command: _AddCommand) -> None:
    parser = add_command("compare", "compare two runs or score tables on their common rows")
    parser.add_argument("a", metavar="A", help=f"a table with id and score columns; {_RUN_HELP}")
    parser.add_argument(
        "b", metavar="B", nargs="?", help="the other side; omit it if A has two recognizers"
    )
    _add_printed_report_options(parser)


def _add_report_command(add_command: _AddCommand) -> None:
    _add_export_options(add_command("report", "write a run's report as one HTML file"))


def _add_export_command(add_command: _AddCommand) -> None:
    parser = add_command("export", "write a table, figure, spreadsheet or transcript of a run")
    _add_export_options(parser)
    parser.add_argument(
        "export_name",
        metavar="WHAT",
        help="as a table (.tex, .md, .csv): metrics; as a table or a figure (.svg, .png, .pdf): "
        "causes, slices, confusions or cases; as a figure: scatter or matrix, and for one row "
        "score, timeline, mswom, tam, cafm or fbafm; as .csv: rows or sentences; "
        "as .txt, .srt, .vtt or .zip: transcripts",
    )
    parser.add_argument(
        "--by", default="length", metavar="COLUMN", help=f"{_SLICE_HELP}; default: %(default)s"
    )


def _add_notes_command(add_command: _AddCommand) -> None:
    parser = add_command("notes", "print a run's rows with the app's tags and notes, as CSV")
    parser.add_argument("run", metavar="RUN", help=_RUN_HELP)
    parser.add_argument(
        "--add",
        type=Path,
        metavar="TABLE",
        help="import a table with id, tags and note columns instead",
    )


def _add_stress_command(add_command: _AddCommand) -> None:
    parser = add_command(
        "stress", "degrade clips until a sentiment word is misrecognized and then repaired"
    )
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="clips to search, or a labeled table for a report of error by degradation",
    )
    _add_model_options(parser, default_asr="wav2vec2")
    parser.add_argument(
        "--text",
        help="one clip's reference transcript; default: its reference, or Parakeet's hypothesis",
    )
    _add_format_options(parser, _REPORT_FORMATS, default="text")


def _add_live_command(add_command: _AddCommand) -> None:
    parser = add_command("live", "score 16-bit mono PCM from standard input, sentence by sentence")
    _add_model_options(parser)
    parser.add_argument(
        "--rate",
        dest="sample_rate",
        type=int,
        default=SAMPLE_RATE,
        metavar="HZ",
        help="the sample rate; default: %(default)s",
    )
    _add_format_options(parser, ("json",), default=None)


def _add_lesson_command(add_command: _AddCommand) -> None:
    parser = add_command("lesson", "build a lesson set from a table, or list a set's entries")
    parser.add_argument(
        "source",
        type=Path,
        metavar="FILE",
        help="with --out, a table or zip with a question column; otherwise, a lesson set",
    )
    parser.add_argument("--out", type=Path, metavar="SET", help="the lesson set file to write")
    parser.add_argument(
        "--asr",
        choices=RECOGNIZERS,
        default="wav2vec2",
        help="the recognizer; default: %(default)s",
    )


def _add_evaluate_command(add_command: _AddCommand) -> None:
    parser = add_command("evaluate", "print the paper's six metrics and the correction counts")
    _add_model_options(parser)
    _add_modality_option(parser)
    dataset = parser.add_mutually_exclusive_group()
    dataset.add_argument(
        "table", nargs="?", type=Path, help="a labeled table; default: MOSI's transcripts"
    )
    dataset.add_argument(
        "--clips", action="store_true", help="transcribe MOSI's clips with --asr, and score those"
    )
    dataset.add_argument(
        "--behaviour",
        "--behavior",
        dest="behavior",
        action="store_true",
        help="print the pass rates of the behavioral tests",
    )
    parser.add_argument(
        "--split",
        choices=("train", "valid", "test"),
        help="the split of MOSI; default: valid, or train and valid with --clips",
    )
    parser.add_argument(
        "--snr", type=float, metavar="DB", help="with --clips, add pink noise at this SNR"
    )
    parser.add_argument(
        "--mswom",
        choices=CORRECTION_METHODS,
        action="append",
        help="the correction method; repeatable; default: the checkpoint's",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per line")


def _add_reproduce_command(add_command: _AddCommand) -> None:
    parser = add_command("reproduce", "reproduce the paper's Tables 1 to 4, and our other tables")
    _add_device_option(parser)
    parser.add_argument(
        "--only", choices=REPRODUCTION_PARTS, action="append", help="a part to run; repeatable"
    )
    parser.add_argument(
        "--ablation",
        choices=ABLATIONS,
        action="append",
        help="an ablation of Table 3 or 4 to run; repeatable",
    )
    parser.add_argument(
        "--checkpoint",
        action="append",
        metavar="NAME",
        help="a checkpoint to evaluate; repeatable; default: default and paper",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs/results"),
        help="the directory for the results files; default: %(default)s",
    )
    parser.add_argument(
        "--state",
        type=Path,
        default=Path("runs/state"),
        help="the directory of train.py's training state; default: %(default)s",
    )


def _add_train_command(add_command: _AddCommand) -> None:
    parser = add_command("train", "retrain the shipped checkpoints, or fine-tune one on a table")
    _add_device_option(parser)
    parser.add_argument(
        "--recipe", choices=("default", "paper", "mosi-only"), help="train only this recipe"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs"),
        help="the output directory; default: %(default)s",
    )
    parser.add_argument(
        "--name", help="the checkpoint's directory in OUT; default: the recipe's or table's name"
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed; default: %(default)s")
    parser.add_argument("--last-seed", type=int, help="a different seed for the joint stage only")
    parser.add_argument(
        "--full-finetune",
        action="store_true",
        help="train every weight of the text encoder, instead of adapters",
    )
    parser.add_argument(
        "--keep-corrector",
        action="store_true",
        help="copy the shipped corrector instead of training one, which saves an hour",
    )
    parser.add_argument(
        "--hold-out",
        type=_parse_fraction,
        metavar="FRACTION",
        help="the fraction of --table's speakers to hold out; default: 0.2",
    )
    dataset = parser.add_mutually_exclusive_group()
    dataset.add_argument(
        "--all-clips",
        action="store_true",
        help="train on every clip that is present, not only those the shipped checkpoint lists",
    )
    dataset.add_argument(
        "--text-only",
        action="store_true",
        help="train without clips; the checkpoint then scores text alone",
    )
    dataset.add_argument(
        "--table", type=Path, help="fine-tune a shipped checkpoint on this labeled table"
    )


def _add_download_command(add_command: _AddCommand) -> None:
    parser = add_command("download", "download every model and table, for offline use")
    parser.add_argument(
        "--speechbrain", action="store_true", help="also download the SpeechBrain model"
    )


def _add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, cpu or mps; default: cuda if available, else cpu")


def _add_model_options(parser: ArgumentParser, default_asr: RecognizerName = "whisper") -> None:
    _add_device_option(parser)
    parser.add_argument(
        "--asr",
        type=_parse_recognizer,
        action="append",
        metavar="NAME",
        help=f"the recognizer: {', '.join(RECOGNIZERS)}, or a model's hub name or directory; "
        f"repeatable; default: {default_asr}",
    )
    # With `action="append"`, argparse would add the user's values to a `default` list.
    parser.set_defaults(default_asr=default_asr)
    parser.add_argument(
        "--checkpoint",
        default="default",
        metavar="NAME",
        help="a shipped checkpoint's name, or a checkpoint directory; default: %(default)s",
    )


def _add_modality_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--without",
        choices=MODALITIES,
        action="append",
        default=[],
        help="exclude a modality from the score; repeatable",
    )


def _add_format_options(
    parser: ArgumentParser, formats: Sequence[str], default: str | None
) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--format", choices=formats, default=default, help="the format of standard output"
    )
    group.add_argument(
        "--json",
        dest="format",
        action="store_const",
        const="json",
        default=default,
        help="the same as --format json",
    )


def _add_printed_report_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--by", action="append", default=[], metavar="COLUMN", help=f"{_SLICE_HELP}; repeatable"
    )
    parser.add_argument(
        "--rows",
        dest="row_count",
        type=_parse_count,
        default=5,
        metavar="N",
        help="the number of rows to show; default: %(default)s",
    )
    _add_format_options(parser, _REPORT_FORMATS, default="text")
    _add_selection_options(parser)


def _add_export_options(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=_RUN_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--against", metavar="B", help="a run or a score table to compare with")
    parser.add_argument(
        "--id",
        dest="row_ids",
        action="append",
        default=[],
        metavar="ID",
        help="a row's id; repeatable for cases and transcripts",
    )
    parser.add_argument(
        "--sentence",
        type=int,
        default=1,
        metavar="N",
        help="the number of a sentence in that row; default: %(default)s",
    )
    _add_selection_options(parser)


def _add_selection_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--search", default="", metavar="WORDS", help="select the rows that contain these words"
    )
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="select the rows that have this value; repeatable",
    )


def _parse_recognizer(name: str) -> RecognizerName:
    try:
        return validate_recognizer_name(name)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def _parse_count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected an integer of 0 or more, but got {text!r}")
    return int(text)


def _parse_fraction(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (fraction := float(text)) < 1:
            return fraction
    raise ArgumentTypeError(f"expected a number of at least 0 and below 1, but got {text!r}")
