"""Analyzes the bundled clips into examples.run, which the app shows before any model has loaded.

Run it again whenever the default checkpoint, a recognizer or an example changes.
"""

from pathlib import Path

from mswohhf import Analyzer, Item
from mswohhf.ui.examples import EXAMPLES_RUN_PATH, get_contrast_examples, get_examples
from mswohhf.workbench.run_builder import RunBuilder


def write_examples_run(output_path: Path) -> None:
    """Analyze every example with Whisper and wav2vec2, and replace the run at `output_path`."""
    items = [
        Item(
            example.file,
            example.path,
            label=example.label,
            reference=example.reference,
            file_name=example.file,
        )
        for example in (*get_examples(), *get_contrast_examples())
    ]
    builder = RunBuilder(
        Analyzer(),
        items,
        name="Examples",
        recognizers=("whisper", "wav2vec2"),
        include_method_comparisons=True,
        include_effects=True,
    )
    output_path.unlink(missing_ok=True)  # Otherwise, its rows could be reused.
    for _ in builder.run_and_save(output_path):
        pass


if __name__ == "__main__":
    write_examples_run(EXAMPLES_RUN_PATH)
