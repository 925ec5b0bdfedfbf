"""The frozen masked language model: its tokenizer, and its predictions for a masked word."""

from collections.abc import Iterator, Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mswohhf.backends import Backend
from mswohhf.core.text import cache_by_word, flatten_words
from mswohhf.runtime.batching import split_into_chunks
from mswohhf.runtime.executor import get_executor
from mswohhf.runtime.lazy import Lazy
from mswohhf.text_models.loading import load_masked_lm, load_tokenizer

MAX_TOKENS_PER_WORD = 6
CONTEXT_WORDS = 8
"""The context on each side of a mask. The limit keeps the cost linear in the text's length."""
_MASKS_PER_CHUNK = 240

MaskContext = tuple[Sequence[str], Sequence[str]]
"""The normalized words before and after a masked word."""


class LanguageModel:
    """The tokenizer and the masked language model called `name` in `TEXT_MODELS`."""

    def __init__(self, name: str, backend: Backend) -> None:
        self.backend, self.device = backend, backend.device
        self.get_masked_lm = Lazy(lambda: load_masked_lm(name, backend))
        """Downloaded only when a masked word has to be predicted."""
        self._tokenizer = load_tokenizer(name)
        special_tokens = "[CLS] [SEP] [MASK] [PAD]" if name == "bert" else "<s> </s> <mask> <pad>"
        self.start_id, self.end_id, self.mask_id, self.pad_id = (
            self._tokenizer.token_to_id(token) or 0 for token in special_tokens.split()
        )
        # RoBERTa uses a first token that starts with a space as an attention sink, which erases its
        # content. A token that is not a word must therefore come first.
        self.prefix_ids = [self.start_id, *self._tokenize_word(".") * (name != "bert")]
        self.tokenize_word = cache_by_word(self._tokenize_word)

    def _tokenize_word(self, word: str) -> tuple[int, ...]:
        encoding = self._tokenizer.encode(" " + word, add_special_tokens=False)
        return tuple(encoding.ids[:MAX_TOKENS_PER_WORD])

    def decode_token(self, token_id: int) -> str:
        """Return a token's text, without surrounding spaces."""
        return str(self._tokenizer.decode([token_id])).strip()

    def tokenize_words(self, words: Sequence[str]) -> list[int]:
        """Return the concatenated token IDs of normalized words, without special tokens."""
        return [token_id for word in flatten_words(words) for token_id in self.tokenize_word(word)]

    def predict_masked_tokens(
        self, contexts: Sequence[MaskContext]
    ) -> Iterator[Float[Tensor, " vocabulary"]]:
        """Yield, for each context, the log-probability of every token at its mask."""
        for chunk in split_into_chunks(contexts, _MASKS_PER_CHUNK):
            yield from self._predict_chunk(chunk)

    @torch.inference_mode()
    def _predict_chunk(self, contexts: Sequence[MaskContext]) -> Float[Tensor, "mask vocabulary"]:
        model, backend, rows = self.get_masked_lm(), self.backend, []
        for left_words, right_words in contexts:
            left_ids = [self.start_id, *self.tokenize_words(left_words[-CONTEXT_WORDS:])]
            right_ids = [*self.tokenize_words(right_words[:CONTEXT_WORDS]), self.end_id]
            rows.append((torch.tensor([*left_ids, self.mask_id, *right_ids]), len(left_ids)))

        @torch.inference_mode()
        def encode_masks(batch: list[tuple[Tensor, int]]) -> tuple[Tensor, ...]:
            padded = pad_sequence([ids for ids, _ in batch], True, self.pad_id)
            mask_indices = (range(len(batch)), [index for _, index in batch])
            with backend.lock_device(), backend.autocast():
                ids = padded.to(self.device)
                states = model.bert(model.embed_tokens(ids), ids != self.pad_id)
                return states[mask_indices].float().unbind()

        lengths = [len(ids) for ids, _ in rows]
        mask_states = get_executor(backend.config).map_in_batches(encode_masks, rows, lengths)
        with backend.lock_device():
            # The vocabulary projection costs as much as five layers, so only masks pass through it.
            logits: Tensor = model.head(torch.stack(mask_states))
            return logits.log_softmax(-1).cpu()
