"""Runs Streamlit, and appends a line to `jobs.log` for each of the app's model jobs.

Jobs in the clip queue are blocked until the file `unblock_clip_queue` exists.
"""

import math
from functools import partial
from pathlib import Path

from polling import wait_until
from streamlit.web.cli import main

from mswohhf.ui.service import clip_queue, text_queue


def instrument_queue(queue):
    def run_and_log(job, *arguments):
        if queue is clip_queue:
            wait_until(Path("unblock_clip_queue").exists, timeout=math.inf)
        with Path("jobs.log").open("a") as log:
            log.write("job\n")
        return job(*arguments)

    queue.submit = partial(queue.submit, run_and_log)


instrument_queue(clip_queue)
instrument_queue(text_queue)
main()
