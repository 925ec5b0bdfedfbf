import pytest
from jinja2 import StrictUndefined, UndefinedError
from jinja2.utils import missing

from mswohhf.figures.markup import template_environment
from mswohhf.ui.examples import load_examples_run


class EagerUndefined(StrictUndefined):
    """Raises when an attribute lookup fails. `StrictUndefined` tolerates `x.typo is number`."""

    def __init__(self, hint=None, obj=missing, name=None, exc=UndefinedError):
        if obj is not missing:
            raise UndefinedError(f"{type(obj).__name__} has no attribute {name!r}")
        super().__init__(hint, obj, name, exc)


@pytest.fixture(scope="module", autouse=True)
def reject_unknown_template_attributes():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(template_environment, "undefined", EagerUndefined)
        yield


@pytest.fixture(scope="session")
def load_example_bundle():
    """Return a function that loads a stored analysis from the examples run, without a model."""

    def load_bundle(row_id, recognizer="wav2vec2"):
        run = load_examples_run().of(recognizer)
        return run.load_bundle(run.get_record(row_id))

    return load_bundle
