"""BERT and RoBERTa agree with the transformers implementations."""

import pytest
import torch

from mswohhf.backends import create_backend
from mswohhf.core.config import RuntimeConfig
from mswohhf.runtime.downloads import TEXT_MODELS
from mswohhf.text_models.language_model import LanguageModel


@pytest.mark.model
@pytest.mark.parametrize("name", ["roberta", "bert"])
@torch.no_grad()
def test_tokens_and_logits_match_transformers(name):
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    directory = TEXT_MODELS[name].fetch()
    language_model = LanguageModel(name, create_backend(RuntimeConfig("cpu", full_precision=True)))
    texts = [" an unwatchable mess of a film", " fine"]
    inputs = AutoTokenizer.from_pretrained(directory)(texts, padding=True, return_tensors="pt")
    ids, mask = inputs.input_ids, inputs.attention_mask.bool()
    expected = AutoModelForMaskedLM.from_pretrained(directory)(**inputs).logits

    model = language_model.get_masked_lm()
    actual = model(model.embed_tokens(ids), mask)

    torch.testing.assert_close(actual[mask], expected[mask], atol=1e-3, rtol=0)
    word_ids = language_model.tokenize_words(texts[0].split())
    assert [language_model.start_id, *word_ids, language_model.end_id] == ids[0].tolist()
    assert language_model.pad_id == ids[1, -1]
