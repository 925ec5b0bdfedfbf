"""Timers that the benchmarks share."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

type Timings = dict[str, float]
"""Seconds, by the name of a workload or stage."""

# A child of this process would inherit its peak memory, so a small process starts it.
_MEMORY_PROBE = """import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class ProcessMeasurement(NamedTuple):
    """The wall-clock time and peak resident memory of a process."""

    seconds: float
    peak_gigabytes: float


class StageTimer:
    """An accumulator of the wall-clock time of named stages."""

    def __init__(self) -> None:
        self.total_seconds: Timings = defaultdict(float)

    @contextmanager
    def measure_stage(self, name: str) -> Iterator[None]:
        """Add the duration of a block, or of each call of a decorated function, to stage `name`."""
        start = time.perf_counter()
        yield
        elapsed_seconds = time.perf_counter() - start
        self.total_seconds[name] += elapsed_seconds

    def compute_mean_seconds(self, input_count: int) -> Timings:
        """Return each stage's seconds per input."""
        return {name: seconds / input_count for name, seconds in self.total_seconds.items()}


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the seconds that `function()` takes."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_mean_seconds[Input](
    function: Callable[[Input], object], inputs: Sequence[Input]
) -> float:
    """Return the mean seconds that `function` takes for one of `inputs`."""
    return measure_seconds(lambda: [*map(function, inputs)]) / len(inputs)


def measure_python_process(*arguments: object) -> ProcessMeasurement:
    """Run Python with `arguments` in a new process. The memory unit assumes Linux."""
    start = time.perf_counter()
    kibibytes = subprocess.check_output([sys.executable, "-c", _MEMORY_PROBE, *map(str, arguments)])
    return ProcessMeasurement(time.perf_counter() - start, int(kibibytes) * 1024 / 1e9)


def measure_command(*arguments: object) -> ProcessMeasurement:
    """Run `mswohhf` with `arguments` in a new process."""
    return measure_python_process("-m", "mswohhf", *arguments)
