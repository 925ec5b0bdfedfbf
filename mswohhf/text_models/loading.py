"""Loading of the text models by their names in `TEXT_MODELS`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from tokenizers import Tokenizer

from mswohhf.backends import Backend
from mswohhf.backends.frozen_model import FrozenModelSpec
from mswohhf.runtime.downloads import TEXT_MODELS
from mswohhf.runtime.pretrained import PretrainedWeights
from mswohhf.text_models.bert import Bert, MaskedBert

_CALIBRATION_TEXTS = (
    "i did not like the first half at all but the ending was wonderful and the food is kind of "
    "bland honestly",
    "we waited two hours for a table um",
    "its a great phone though the battery dies by noon",
    "the meeting is on tuesday",
    "and you know she said that he would never ever go back there because it was so awful",
    "I don't think it's really funny and they're not trying to be",
    "so if you love this kind of story then go and see it with your friends this weekend",
    "boring",
)


def load_tokenizer(name: str) -> Tokenizer:
    """Load a model's tokenizer, without downloading its weights."""
    return Tokenizer.from_file(str(TEXT_MODELS[name].fetch_file("tokenizer.json")))


def load_encoder(name: str, layer_count: int, backend: Backend) -> Bert:
    """Load the first `layer_count` layers of a model, with frozen weights."""
    return _load_model(
        f"encoder-{layer_count}", partial(Bert, layer_count=layer_count), name, backend
    )


def load_masked_lm(name: str, backend: Backend) -> MaskedBert:
    """Load a model with its masked language modeling head, with frozen weights."""
    # Existing int8 caches have this name.
    return _load_model("gap-filler", MaskedBert, name, backend)


def _load_model[Model: (Bert, MaskedBert)](
    cache_name: str, create_model: Callable[..., Model], name: str, backend: Backend
) -> Model:
    def build_model(directory: Path) -> Model:
        weights = PretrainedWeights(directory)
        return create_model(weights, float64_attention=backend.needs_float64_sums)

    def calibrate_model(model: Model) -> None:
        tokenizer = load_tokenizer(name)
        for text in _CALIBRATION_TEXTS:
            ids = torch.tensor([tokenizer.encode(" " + text).ids])
            model(model.embed_tokens(ids), ids >= 0)

    spec = FrozenModelSpec(cache_name, TEXT_MODELS[name], build_model, calibrate_model)
    return backend.load_frozen_model(spec)
