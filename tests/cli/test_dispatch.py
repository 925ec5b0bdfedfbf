"""Tests of argument parsing, handler dispatch and the validation of option combinations."""

import re
import subprocess
import sys

import pytest

from mswohhf.cli import HANDLER_PATHS, load_handler, main, parse_arguments
from mswohhf.cli.options import build_parser
from mswohhf.ui.examples import EXAMPLES_RUN_PATH


def test_the_parser_and_the_handler_table_list_the_same_commands():
    commands = re.findall(r"^    (\w+)", build_parser().format_help(), re.MULTILINE)

    assert commands == [*HANDLER_PATHS]


@pytest.mark.parametrize("command", HANDLER_PATHS)
def test_every_command_has_a_handler_and_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])

    assert load_handler(command).__name__ == f"run_{command}"
    assert f"mswohhf {command}" in capsys.readouterr().out


@pytest.mark.slow
def test_parsing_imports_no_handler_module_and_no_torch():
    script = "import sys, mswohhf.cli; mswohhf.cli.build_parser(); print(*sys.modules)"

    imported_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    handler_modules = {path.partition(":")[0] for path in HANDLER_PATHS.values()}
    assert "mswohhf.cli.options" in imported_modules
    assert not {"torch", *handler_modules} & {*imported_modules}


def test_app_forwards_unknown_options_to_streamlit():
    options = parse_arguments(["app", "--server.port=1234", "--class"])

    assert (options.class_mode, options.streamlit_arguments) == (True, ["--server.port=1234"])


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("analyze --server.port=1234", "unrecognized arguments: --server.port=1234"),
        ("errors a.run --rows many", "--rows: expected an integer of 0 or more, but got 'many'"),
        ("train --hold-out 1", "--hold-out: expected a number of at least 0 and below 1"),
        ("train --hold-out half", "below 1, but got 'half'"),
    ],
)
def test_an_invalid_argument_is_a_usage_error(command, expected_error, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())

    assert expected_error in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "expected_error"),
    [
        ("analyze", "No INPUT was given"),
        ("analyze a.wav b.wav --text good", "--text applies to a single clip, not to a.wav, b.wav"),
        ("analyze a.wav b.wav --format srt", "--format srt requires one clip and one recognizer"),
        (
            "analyze a.wav --without text --without audio --without video",
            "--without excludes every modality",
        ),
        ("analyze a.wav --checkpoint nope", "no checkpoint 'nope'. Name a shipped one (default"),
        ("evaluate --snr 5", "--snr 5 requires --clips"),
        ("evaluate t.csv --split test", "--split test applies only to MOSI, not to t.csv"),
        ("evaluate --behavior --split test", "not to --behaviour"),
        ("evaluate --behaviour --without text", "Remove --without text"),
        ("stress a.wav b.wav --text good", "a single clip, but there are 2 inputs"),
        ("stress a.wav --format csv", "--format csv prints error by degradation"),
        ("live --asr whisper --asr parakeet", "--asr names whisper, parakeet"),
        ("train --hold-out 0.5", "--hold-out 0.5 requires --table"),
    ],
)
def test_a_conflicting_option_is_named_before_any_model_loads(command, expected_error, capsys):
    assert main(command.split()) == 1

    stdout, stderr = capsys.readouterr()
    assert not stdout
    assert expected_error in stderr


def test_a_filter_that_matches_no_row_is_named(capsys):
    assert main(["errors", str(EXAMPLES_RUN_PATH), "--search", "xylophone"]) == 1
    assert "No row matches --search 'xylophone'" in capsys.readouterr().err
