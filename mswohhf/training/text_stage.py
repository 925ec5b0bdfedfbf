"""The first training stages, which fine-tune the text encoder on text-only sentiment data."""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from mswohhf.core.text import flatten_words, normalize_text
from mswohhf.datasets.utterance import Utterance
from mswohhf.models.layers import compute_masked_mean
from mswohhf.models.model_config import ModelConfig
from mswohhf.models.text_encoder import TextEncoder, tokenize_texts
from mswohhf.text_models.language_model import LanguageModel
from mswohhf.training.counterfactuals import LabeledText, generate_counterfactuals
from mswohhf.training.loop import StageConfig, build_shuffled_batches, train_model

# The few longer rows are paragraphs, which are expensive and have one label for many opinions.
_MAX_WORDS = 50
_MAX_NOISY_TEXT_WORDS = 26
# SST's labels have a larger variance than MOSI's.
_SST_SCALE = 0.75
_REPLAY_ROW_COUNT, _SST_ROWS_PER_COUNTERFACTUAL = 1200, 2


def filter_by_length(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Keep the utterances whose reference has 1 to 50 words."""
    return [
        utterance for utterance in utterances if 0 < len(utterance.reference_words) <= _MAX_WORDS
    ]


def build_noisy_text_rows(
    sst_utterances: Sequence[Utterance], first_stage_rows: Sequence[LabeledText], seed: int
) -> list[LabeledText]:
    """Build the training rows of the second text stage.

    Args:
        sst_utterances: Their ASR hypotheses are used.
        first_stage_rows: A sample of these is replayed.
        seed: Determines the sample and the counterfactuals.

    Returns:
        The SST rows, then the counterfactuals, then the replayed rows.
    """
    rng = random.Random(seed)
    sst_rows = [
        (flatten_words(normalize_text(utterance.texts["sst"])), _SST_SCALE * utterance.label)
        for utterance in sst_utterances
    ]
    sst_rows, short_rows = (
        [row for row in rows if 0 < len(row[0]) <= _MAX_NOISY_TEXT_WORDS]
        for rows in (sst_rows, first_stage_rows)
    )
    generated_rows = generate_counterfactuals(
        len(sst_rows) // _SST_ROWS_PER_COUNTERFACTUAL, short_rows, rng
    )
    replayed_rows = rng.sample(short_rows, min(len(short_rows), _REPLAY_ROW_COUNT))
    return sst_rows + generated_rows + replayed_rows


class TextRegressor(nn.Module):
    """The text encoder with a regression head, which is discarded after the text stages."""

    def __init__(self, language_model: LanguageModel, config: ModelConfig, seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self._language_model, self._seed = language_model, seed
        self.encoder = TextEncoder(config, language_model.backend)
        self.head = nn.Linear(self.encoder.width, 1).to(language_model.device)

    def forward(self, texts: Sequence[list[str]]) -> Tensor:
        """Score each list of normalized words. The result has shape (batch,)."""
        tokens = tokenize_texts(self._language_model, texts)
        states = self.encoder(self.encoder.embed_tokens(tokens.ids), tokens)
        scores: Tensor = self.head(compute_masked_mean(states, tokens.word_mask))
        return scores[:, 0]

    def train_stage(
        self, rows: Sequence[LabeledText], stage: StageConfig, state_path: Path
    ) -> list[float]:
        """Train on `rows`, resuming from `state_path` if it exists, and return each step's loss."""
        rng = random.Random(self._seed)

        def count_tokens(row: LabeledText) -> int:
            return len(self._language_model.tokenize_words(row[0]))

        def compute_loss(batch: list[LabeledText]) -> Tensor:
            return stage.compute_loss(
                self([words for words, _ in batch]), [label for _, label in batch]
            )

        epochs = (
            build_shuffled_batches(rows, count_tokens, stage.batch_size, rng)
            for _ in range(stage.epochs)
        )
        batches = [batch for epoch in epochs for batch in epoch]
        return train_model(self, batches, compute_loss, stage, self._seed, state_path)
