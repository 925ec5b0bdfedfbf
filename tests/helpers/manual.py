"""Reading the code blocks of the README and the manual, in the working tree or in a release."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class CodeBlock:
    """A fenced block of a Markdown page."""

    page: str
    """The page's path, relative to the repository."""
    language: str
    source: str

    def split_commands(self):
        """Return the words of each command of a shell block, without comments."""
        lines = self.source.replace("\\\n", " ").splitlines()
        return [tuple(words) for line in lines if (words := shlex.split(line, comments=True))]


def parse_markdown(text):
    """Return the block-level tokens of GitHub-flavored Markdown."""
    return MarkdownIt("commonmark").enable("table").parse(text)


def parse_code_blocks(page, text):
    tokens = parse_markdown(text)
    return [CodeBlock(page, token.info, token.content) for token in tokens if token.type == "fence"]


def list_pages():
    """Return the paths of the README and of the manual's pages, relative to the repository."""
    return ["README.md", *sorted(f"docs/{path.name}" for path in REPOSITORY.glob("docs/*.md"))]


def run_git(*arguments):
    """Return the stdout of a Git command, or None without Git or without the named commit."""
    if not shutil.which("git"):
        return None
    process = subprocess.run(["git", "-C", REPOSITORY, *arguments], capture_output=True)
    return None if process.returncode else process.stdout


def read_released_file(commit, path):
    """Return the bytes of a file at `commit`. Skip the test if the clone lacks that commit."""
    if (content := run_git("show", f"{commit}:{path}")) is None:
        pytest.skip(f"needs a clone with {commit} in its history")
    return content


def copy_named_assets(source, directory):
    """Copy to `directory` only those files of assets/ that the example `source` names.

    An example that processes the whole of assets/ therefore has few inputs.
    """
    for relative_path in re.findall(r"assets/[\w/.-]+\.\w+", source):
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / relative_path, directory / relative_path)
