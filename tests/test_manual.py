"""The examples of the README and the manual work, as do those of the last release's manual.

Each block is executed, or else validated against the argument parser. A block of a new language,
or a command of a new program, fails until this module handles it.
"""

import ast
import json
import re
import shlex
import shutil
import sys
import tomllib
from types import SimpleNamespace

import pytest
from in_process_cli import limit_stress_trials, run_main
from manual import (
    REPOSITORY,
    copy_named_assets,
    list_pages,
    parse_code_blocks,
    read_released_file,
    run_git,
)

from mswohhf.cli.options import build_parser

RELEASE = "6a95eca"
STUDY_PAGE = "docs/study.md"
"""Its blocks depend on each other. tests/cli/ runs them in order."""
NON_CODE_LANGUAGES = {"bibtex", "math", "mermaid", "text"}
SYSTEM_PROGRAMS = {"export", "openssl", "source"}
PARSE_ONLY_PATTERNS = {
    r"^(app|download)\b": "starts a server or needs the network",
    r"^(train|reproduce)\b": "takes minutes or hours",
    r"\bruns/": "needs the output of training",
    r"--asr (speechbrain|\S+/\S+)": "needs an additional model",
}
"""The arguments of `mswohhf` commands that are not executed, and the reason."""


def read_current_blocks():
    return [
        block
        for page in list_pages()
        for block in parse_code_blocks(page, (REPOSITORY / page).read_text("utf-8"))
    ]


def read_released_blocks():
    """Return the blocks of the release's user documentation, or none without its commit."""
    paths = (run_git("ls-tree", "--name-only", RELEASE, "README.md", "docs/") or b"").decode()
    return [
        block
        for page in paths.splitlines()
        if page.endswith(".md") and page != "docs/architecture.md"
        for block in parse_code_blocks(page, read_released_file(RELEASE, page).decode())
    ]


def collect_commands(blocks):
    """Return the distinct shell commands of `blocks`, as tuples of words."""
    shell_blocks = (block for block in blocks if block.language == "sh")
    return [*dict.fromkeys(command for block in shell_blocks for command in block.split_commands())]


def collect_programs(blocks):
    """Return the Python blocks and `python -c` programs of `blocks`, by their syntax tree."""
    sources = [block.source for block in blocks if block.language == "python"]
    sources += [words[2] for words in collect_commands(blocks) if words[:2] == ("python", "-c")]
    return {ast.dump(ast.parse(source)): source for source in sources}


def extract_cli_arguments(command):
    """Return the arguments that `command` passes to `mswohhf`, or None for another program."""
    if command[0] == "mswohhf":
        return command[1:]
    if "train.py" in command:
        return "train", *command[command.index("train.py") + 1 :]
    return None


def is_runnable(command):
    arguments = extract_cli_arguments(command)
    return bool(arguments) and not any(
        re.search(pattern, shlex.join(arguments)) for pattern in PARSE_ONLY_PATTERNS
    )


def collect_key_paths(value, path=""):
    """Return the path of every key in a JSON value, without list indices."""
    if isinstance(value, list):
        return {key_path for child in value for key_path in collect_key_paths(child, path)}
    if not isinstance(value, dict):
        return set()
    children = {f"{path}/{key}": child for key, child in value.items()}
    return {*children}.union(*(collect_key_paths(child, key) for key, child in children.items()))


def read_json_examples(page):
    """Return the values in the JSON blocks of `page`. A block may hold several."""
    values = []
    for block in BLOCKS:
        text = block.source if (block.page, block.language) == (page, "json") else ""
        while text := text.strip():
            value, end = json.JSONDecoder().raw_decode(text)
            values.append(value)
            text = text[end:]
    assert values
    return values


CURRENT_BLOCKS, RELEASED_BLOCKS = read_current_blocks(), read_released_blocks()
BLOCKS = CURRENT_BLOCKS + RELEASED_BLOCKS
STANDALONE_BLOCKS = [block for block in BLOCKS if block.page != STUDY_PAGE]
PROGRAMS = [*collect_programs(STANDALONE_BLOCKS).values()]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_block_is_covered():
    covered_pages = {"csv": {STUDY_PAGE}, "json": {"docs/usage.md", "docs/workbench.md"}}

    uncovered_blocks = [
        block
        for block in BLOCKS
        if block.language not in {"sh", "python", *NON_CODE_LANGUAGES}
        and block.page not in covered_pages.get(block.language, ())
    ]

    assert not uncovered_blocks


@pytest.mark.skipif(not RELEASED_BLOCKS, reason=f"needs a clone with {RELEASE} in its history")
def test_the_current_study_includes_the_released_study():
    """If this fails, the released study needs a test of its own."""
    current, released = (
        [block for block in blocks if block.page == STUDY_PAGE]
        for blocks in (CURRENT_BLOCKS, RELEASED_BLOCKS)
    )

    assert {*collect_commands(released)} <= {*collect_commands(current)}
    assert collect_programs(released).keys() <= collect_programs(current).keys()


@pytest.mark.parametrize("command", collect_commands(BLOCKS), ids=shlex.join)
def test_a_command_is_valid(command):
    if arguments := extract_cli_arguments(command):
        _, unknown_arguments = build_parser().parse_known_args(arguments)
        # `mswohhf app` passes Streamlit's options through.
        assert all(arguments[0] == "app" and a.startswith("--server.") for a in unknown_arguments)
        return
    match command:
        case ("make", target):
            assert f"\n{target}:" in (REPOSITORY / "Makefile").read_text("utf-8")
        case ("pip", "install", *_, requirement):
            project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
            extras = re.findall(r"\w+", requirement.partition("[")[2])
            assert {*extras} <= project["optional-dependencies"].keys()
        case ("python", "-c", source):
            assert source in PROGRAMS
        case ("python" | "pytest", path, *_):
            assert (REPOSITORY / path).exists()
        case (program, *_):
            assert program in SYSTEM_PROGRAMS


@pytest.mark.parametrize(
    "command", [*filter(is_runnable, collect_commands(STANDALONE_BLOCKS))], ids=shlex.join
)
def test_a_command_runs(command, run_cli, working_directory, monkeypatch):
    limit_stress_trials(monkeypatch)
    copy_named_assets(" ".join(command), working_directory)
    shutil.copy(REPOSITORY / "assets" / "evening.flac", "evening.flac")
    for table_name in (word for word in command if word.endswith(".csv")):
        (working_directory / table_name).write_text("file,label\nevening.flac,2\n")

    status, stdout, stderr = run_cli(*command[1:])

    assert status == 0, stderr
    assert stdout


@pytest.mark.usefixtures("run_cli")
@pytest.mark.parametrize("source", PROGRAMS, ids=range(len(PROGRAMS)))
def test_a_program_runs(source, working_directory, monkeypatch, capsys, request):
    if ".webm" in source:
        request.getfixturevalue("corpus")  # It holds the face model.
    copy_named_assets(source, working_directory)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=print))

    exec(source, {})

    stdout = capsys.readouterr().out
    assert stdout
    assert "'error':" not in stdout


def test_analyze_prints_the_documented_json_keys(run_cli, working_directory):
    (working_directory / "notes.docx").write_text("Not a clip.")
    clip_path = REPOSITORY / "assets" / "boring.flac"

    _, stdout, _ = run_cli("analyze", clip_path, "notes.docx", "--asr=wav2vec2", "--json")

    actual = [*map(json.loads, stdout.splitlines())]
    assert collect_key_paths(read_json_examples("docs/usage.md")) <= collect_key_paths(actual)


def test_compare_prints_the_documented_json_keys(working_directory):
    for name, scores in {"a.csv": (1, 2), "b.csv": (0, -1)}.items():
        (working_directory / name).write_text("id,label,score\nx,1,{}\ny,-1,{}\n".format(*scores))

    actual = json.loads(run_main("compare", "a.csv", "b.csv", "--json")[1])

    assert collect_key_paths(read_json_examples("docs/workbench.md")) <= collect_key_paths(actual)
