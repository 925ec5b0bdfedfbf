"""Multimodal sentiment analysis of speech, with correction of misrecognized sentiment words."""

import os

from mswohhf.core.analysis import Analysis, Failure, Revision
from mswohhf.core.errors import MswohhfError
from mswohhf.media.degradation import Degradation
from mswohhf.media.inputs import gather
from mswohhf.media.items import Item
from mswohhf.pipeline.analyzer import Analyzer
from mswohhf.teaching.lesson_set import LessonSet
from mswohhf.teaching.stress import stress
from mswohhf.training.adaptation import adapt
from mswohhf.workbench.comparison import Comparison, compare
from mswohhf.workbench.run import Run
from mswohhf.workbench.run_builder import make_run
from mswohhf.workbench.run_file import load, save
from mswohhf.workbench.selection import Selection

# ONNX Runtime, which runs voice activity detection, sends telemetry to Microsoft unless this is
# set before it loads. The Hugging Face client sends telemetry too. Both load with the models.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# By default, oneDNN caches about 1,000 compiled convolutions, keyed by shape. Utterance lengths
# differ, so no entry is reused, and a long clip would leave a gigabyte of them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
os.environ.setdefault("LRU_CACHE_CAPACITY", "16")

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "Analyzer",
    "Comparison",
    "Degradation",
    "Failure",
    "Item",
    "LessonSet",
    "MswohhfError",
    "Revision",
    "Run",
    "Selection",
    "adapt",
    "compare",
    "gather",
    "load",
    "make_run",
    "save",
    "stress",
]
