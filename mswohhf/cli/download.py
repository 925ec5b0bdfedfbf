"""The handler of `mswohhf download`."""

from argparse import Namespace

from mswohhf.asr.recognizers import RECOGNIZERS
from mswohhf.cli.output import print_error
from mswohhf.core.errors import MswohhfError
from mswohhf.models.checkpoint import Checkpoint, list_shipped_checkpoints
from mswohhf.runtime.downloads import DATA_FILES, MULTILINGUAL_WHISPER, TEXT_MODELS


def run_download(options: Namespace) -> int:
    """Fetch every model and data file for offline use. Return 1 if any download fails."""
    from mswohhf.asr.multilingual_whisper import load_ctranslate2_whisper  # It imports torch.

    text_models = [
        TEXT_MODELS[model_name]
        for config in (Checkpoint.open(name).dimensions for name in list_shipped_checkpoints())
        for model_name in (config.text_encoder, config.language_model)
    ]
    fetchers = {
        recognizer.title: recognizer.fetch_model
        for recognizer in RECOGNIZERS.values()
        if recognizer.is_pinned or options.speechbrain
    }
    fetchers[MULTILINGUAL_WHISPER.name] = lambda: (
        load_ctranslate2_whisper(MULTILINGUAL_WHISPER).directory
    )
    fetchers |= {model.name: model.fetch for model in text_models}
    fetchers |= {file.name: file.fetch for file in DATA_FILES}
    has_failures = False
    for name, fetch in fetchers.items():
        try:
            print(f"{name}: {fetch()}", flush=True)
        except MswohhfError as error:
            print_error(str(error))
            has_failures = True
    return int(has_failures)
