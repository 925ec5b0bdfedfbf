"""Running the `mswohhf` command in the test process, which avoids reloading the models."""

import io
import pkgutil
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from itertools import islice

import mswohhf
from mswohhf import cli


def run_main(*arguments):
    """Run `mswohhf ARGUMENTS`, and return its exit status, stdout and stderr."""
    stdout, stderr = (
        io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2)
    )
    with redirect_stdout(stdout), redirect_stderr(stderr):
        status = cli.main([str(argument) for argument in arguments])
    return status, stdout.buffer.getvalue().decode(), stderr.buffer.getvalue().decode()


def inject_analyzer(monkeypatch, analyzer):
    """Make `Analyzer(...)` return `analyzer`, in the command handlers and in user code."""
    # All handlers are imported first, so that none keeps the replacement after the test.
    modules = [
        import_module(module.name) for module in pkgutil.iter_modules(cli.__path__, "mswohhf.cli.")
    ]
    for module in (mswohhf, *modules):
        if hasattr(module, "Analyzer"):
            monkeypatch.setattr(module, "Analyzer", lambda *_, **__: analyzer)


def limit_stress_trials(monkeypatch):
    """Make `mswohhf stress` try two degradations of a clip, instead of dozens."""
    module = import_module("mswohhf.teaching.stress")
    plan_search_points = module.plan_search_points
    monkeypatch.setattr(module, "plan_search_points", lambda *a: islice(plan_search_points(*a), 2))
    monkeypatch.setattr(module, "DEGRADATION_KINDS", [*module.DEGRADATION_KINDS][:2])
    monkeypatch.setattr(module, "GRID_STEPS", module.GRID_STEPS[:1])
