"""User-facing exceptions. The app and the command line show their message without a traceback."""


class MswohhfError(Exception):
    """Base class of every error that the user can resolve."""


class InputError(MswohhfError):
    """A clip, text or table cannot be scored."""


class NoEnglishWordsError(InputError):
    """The input was read but yielded no English words.

    For a deliberately degraded clip, callers treat this as a result rather than a failure.
    """


class NotEnglishError(NoEnglishWordsError):
    """The input is in another language. `input_kind` is a noun for it, such as "text"."""

    def __init__(self, input_kind: str, language: str) -> None:
        super().__init__(f"The {input_kind} seems to be in {language}. Only English can be scored.")


class ResourceUnavailableError(MswohhfError):
    """A model, library or data file is missing and could not be downloaded."""


class UnwritablePathError(MswohhfError):
    """An output path cannot be written, for example because its directory is read-only."""


class RunFileError(InputError):
    """A run file is missing, corrupt or over a limit, or cannot be saved at the requested path."""


class CheckpointError(MswohhfError):
    """A checkpoint is missing, corrupt or trained on another `FEATURE_VERSION`."""


class NothingToShow(MswohhfError):
    """The input lacks the data that a figure plots. The message is shown in place of the figure."""
