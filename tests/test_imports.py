"""Slow libraries are imported only when they are needed. Each test uses a new interpreter."""

import subprocess
import sys

import pytest

IMPORT_CHECK = """
import sys
import mswohhf.cli, mswohhf.figures, mswohhf.figures.report
assert not {"torch", "streamlit"} & {*sys.modules}
import mswohhf.ui.input_selector, mswohhf.ui.layout, mswohhf.ui.record_list, mswohhf.ui.widgets
assert "torch" not in sys.modules
"""
ANALYSIS_CHECK = """
import sys
import mswohhf
analyzer = mswohhf.Analyzer(device="cpu")
analyzer.analyze(text="The food was great")
assert not {"onnxruntime", "mswohhf.pipeline.extractor"} & {*sys.modules}
analyzer.analyze(sys.argv[1], modalities=["text", "audio"])
assert analyzer.get_scorer().language_model.get_masked_lm._value is None
assert not {"transformers", "librosa"} & {*sys.modules}
"""


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.slow
def test_importing_the_package_imports_no_slow_library():
    process = run_python("-c", IMPORT_CHECK)

    assert process.returncode == 0, process.stderr


@pytest.mark.slow
def test_help_does_not_import_torch():
    process = run_python("-X", "importtime", "-m", "mswohhf", "analyze", "--help")

    module_names = {line.split()[-1] for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "whisper, parakeet, wav2vec2, speechbrain" in " ".join(process.stdout.split())
    assert "numpy" in module_names
    assert "torch" not in module_names


def test_an_analysis_loads_only_what_its_input_needs(analyzer, video_path):
    # This caches the quantized models, whose creation imports transformers.
    analyzer.analyze(video_path, modalities=["text"])

    process = run_python("-c", ANALYSIS_CHECK, video_path)

    assert process.returncode == 0, process.stderr
