"""Runs Streamlit, and counts the live objects that belong to the upload `private.wav`.

Creating the file `count_request` requests a count. The server writes it to `object_counts.json`,
then deletes the request.
"""

import gc
import json
import math
import threading
from pathlib import Path

from polling import wait_until
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from streamlit.web.cli import main

from mswohhf import Analysis
from mswohhf.core.text import normalize_word
from mswohhf.teaching.analysis_request import AnalysisRequest

# Each type, with its attribute that holds the file's name.
COUNTED_TYPES = {
    "requests": (AnalysisRequest, "name"),
    "analyses": (Analysis, "id"),
    "uploads": (UploadedFileRec, "name"),
}
REQUEST_PATH = Path("count_request")
count_lock = threading.Lock()


def count_objects():
    objects = gc.get_objects()
    counts = {
        name: sum(
            type(instance) is counted_type and getattr(instance, attribute) == "private.wav"
            for instance in objects
        )
        for name, (counted_type, attribute) in COUNTED_TYPES.items()
    }
    return counts | {"cached_words": normalize_word.cache_info().currsize}


def serve_count_requests():
    while True:
        wait_until(REQUEST_PATH.exists, timeout=math.inf)
        with count_lock:
            Path("object_counts.json").write_text(json.dumps(count_objects()))
        REQUEST_PATH.unlink()


def collect_between_counts(*arguments, collect=gc.collect):
    """Collect garbage, but not during a count, which holds a reference to every object."""
    with count_lock:
        return collect(*arguments)


gc.collect = collect_between_counts
threading.Thread(target=serve_count_requests, daemon=True).start()
main()
