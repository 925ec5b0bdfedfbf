"""Greedy Whisper decoding, with Parakeet's words as the draft for speculative decoding.

A decoder pass is bound by memory bandwidth, so it costs about the same for one token as for
several. Each pass therefore also verifies a few draft tokens, and accepts those that greedy
decoding would have produced (Leviathan et al., 2023).
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from rapidfuzz.distance import Levenshtein
from tokenizers import Tokenizer as HubTokenizer
from torch import Tensor

from mswohhf.asr.whisper_encoder import WhisperEncoderOutput
from mswohhf.backends import Backend
from mswohhf.core.alignment import find_word_edits
from mswohhf.core.segment import FloatArray, RescoredAlternative, Word
from mswohhf.core.text import normalize_text, normalize_word, split_words
from mswohhf.runtime.downloads import WHISPER

_ALTERNATIVE_COUNT = 8
_MAX_DRAFT_TOKENS = 7
_MAX_RESCORED_WORDS = 3
_RESCORING_CONTEXT_TOKENS = 3
_PUNCTUATION = '.,;:!?"'
_MAX_INITIAL_TIMESTAMP_INDEX = 50


class WhisperDecoder:
    """Decodes the output of the encoder of Whisper base.en to words."""

    def __init__(self, backend: Backend) -> None:
        self._model = backend.load_whisper_decoder()
        hub_tokenizer = HubTokenizer.from_file(str(WHISPER.fetch_file("tokenizer.json")))
        self._tokenizer = Tokenizer(hub_tokenizer, multilingual=False)
        self._non_speech_tokens = list(get_suppressed_tokens(self._tokenizer, [-1]))
        self._suppressed_first_tokens = [*self._tokenizer.encode(" "), self._tokenizer.eot]

    def decode(
        self, encoded: WhisperEncoderOutput, draft_words: Sequence[Word], *, timestamps: bool
    ) -> list[Word]:
        """Decode one utterance greedily.

        Args:
            encoded: The encoder's output.
            draft_words: Another hypothesis for the utterance, which may be empty. It affects only
                the speed and the rounding of the search. Where it differs from the result, it is
                rescored and attached to the result's words.
            timestamps: Whether Whisper generates timestamp tokens. They are not returned.

        Returns:
            Words with confidences and alternatives, without times.
        """
        tokenizer, kv_cache = self._tokenizer, self._model.empty_kv_cache
        cross_attention = self._model.prepare_cross_attention(encoded.states, encoded.log_counts)
        pending = prompt = [tokenizer.sot, *[tokenizer.no_timestamps] * (not timestamps)]
        tokens: list[int] = []
        step_logits: list[FloatArray] = []
        while len(tokens) < encoded.max_token_count and tokenizer.eot not in tokens[-1:]:
            draft = self._propose_draft_tokens(tokens, draft_words)
            logits, extended_cache = self._model.run([*pending, *draft], kv_cache, cross_attention)
            valid_length = kv_cache.shape[1] + len(pending)
            for row, draft_token in zip(logits[len(pending) - 1 :], [*draft, None], strict=True):
                self._suppress_logits(row, tokens, timestamps)
                tokens.append(int(row.argmax()))
                step_logits.append(row)
                if tokens[-1] != draft_token:
                    break
                valid_length += 1
            kv_cache, pending = np.ascontiguousarray(extended_cache[:, :valid_length]), tokens[-1:]
        probabilities = [torch.from_numpy(row).softmax(-1) for row in step_logits]

        def compute_log_likelihood_ratio(start: int, stop: int, replacement: list[int]) -> float:
            """Score `replacement` against `tokens[start:stop]`, each with the following tokens."""
            context_stop = min(stop + _RESCORING_CONTEXT_TOKENS, len(tokens))
            targets = [*replacement, *tokens[stop:context_stop]]
            previous_index = len(prompt) + start - 1
            logits, _ = self._model.run(
                [[*prompt, *tokens][previous_index], *targets[:-1]],
                np.ascontiguousarray(kv_cache[:, :previous_index]),
                cross_attention,
            )
            logits[:, self._non_speech_tokens] = -np.inf
            log_probs = torch.from_numpy(logits).log_softmax(-1)[range(len(targets)), targets]
            return float(log_probs.sum()) - sum(
                math.log(probabilities[step][tokens[step]]) for step in range(start, context_stop)
            )

        word_steps = self._group_steps_by_word(tokens[: encoded.max_token_count])
        rescored = self._rescore_draft(
            tokens, word_steps, draft_words, compute_log_likelihood_ratio
        )
        return [
            word
            for index, steps in enumerate(word_steps)
            for word in self._build_words(tokens, probabilities, steps, rescored.get(index, ()))
        ]

    def compute_no_speech_probability(self, encoded: WhisperEncoderOutput) -> float:
        """Return the probability of Whisper's no-speech token at the start of the transcript."""
        model, tokenizer = self._model, self._tokenizer
        cross_attention = model.prepare_cross_attention(encoded.states, encoded.log_counts)
        (logits,), _ = model.run([tokenizer.sot], model.empty_kv_cache, cross_attention)
        return float(torch.from_numpy(logits).softmax(-1)[tokenizer.no_timestamps - 1])

    def _propose_draft_tokens(self, tokens: list[int], draft_words: Sequence[Word]) -> list[int]:
        """Tokenize the draft words that follow `tokens`, with Whisper's capitalization."""
        if not draft_words:
            return []
        text = self._tokenizer.decode(tokens)
        decoded_words = normalize_text(text)
        draft_prefix = [normalize_word(word.text) for word in draft_words[: len(decoded_words) + 3]]
        blocks = Levenshtein.editops(decoded_words, draft_prefix).as_matching_blocks()
        offset = next((block.b - block.a for block in reversed(blocks) if block.size), 0)
        next_words = draft_words[len(decoded_words) + offset :][:_MAX_DRAFT_TOKENS]
        continuation = " ".join(word.text for word in next_words)
        if not text or text[-1] in ".!?":
            continuation = continuation[:1].upper() + continuation[1:]
        draft_text = _capitalize_pronoun_i(f" {continuation}.") if continuation else ""
        return self._tokenizer.encode(draft_text)[:_MAX_DRAFT_TOKENS]

    def _suppress_logits(self, logits: FloatArray, tokens: list[int], timestamps: bool) -> None:
        """Apply Whisper's rules in place. Timestamps increase, and are paired between phrases."""
        eot, timestamp_begin = self._tokenizer.eot, self._tokenizer.timestamp_begin
        logits[self._non_speech_tokens] = logits[eot + 1 : timestamp_begin] = -np.inf
        if not tokens:
            logits[self._suppressed_first_tokens] = -np.inf
        if not timestamps:
            logits[timestamp_begin:] = -np.inf
        elif not tokens:
            logits[:timestamp_begin] = -np.inf
            logits[timestamp_begin + _MAX_INITIAL_TIMESTAMP_INDEX + 1 :] = -np.inf
        elif min(tokens[-2:]) >= timestamp_begin:  # A phrase has just started.
            logits[timestamp_begin:] = -np.inf
        else:
            has_phrase_ended = tokens[-1] >= timestamp_begin
            logits[timestamp_begin : max(tokens) + (not has_phrase_ended)] = -np.inf
            if has_phrase_ended:
                logits[:eot] = -np.inf
            if np.logaddexp.reduce(logits[timestamp_begin:]) > logits[:timestamp_begin].max():
                logits[:timestamp_begin] = -np.inf

    def _group_steps_by_word(self, tokens: list[int]) -> list[list[int]]:
        """Return the indices of the tokens of each space-delimited word."""
        word_steps: list[list[int]] = []
        for step, token in enumerate(tokens):
            if token < self._tokenizer.eot:
                if not word_steps or self._tokenizer.decode([token]).startswith(" "):
                    word_steps.append([])
                word_steps[-1].append(step)
        return word_steps

    def _rescore_draft(
        self,
        tokens: list[int],
        word_steps: list[list[int]],
        draft_words: Sequence[Word],
        compute_log_likelihood_ratio: Callable[[int, int, list[int]], float],
    ) -> dict[int, tuple[RescoredAlternative, ...]]:
        """Rescore each short span in which the draft differs, keyed by its first word's index.

        The draft's words are given the capitalization and punctuation of those that they replace.
        """
        decode = self._tokenizer.decode
        texts = [decode([tokens[step] for step in steps]).strip() for steps in word_steps]
        normalized = [*map(normalize_word, texts)]
        spellings = {normalize_word(text): text.lower().strip(_PUNCTUATION) for text in texts}
        spellings |= {normalize_word(word.text): word.text for word in draft_words}
        rescored: dict[int, tuple[RescoredAlternative, ...]] = {}
        normalized_draft = [normalize_word(word.text) for word in draft_words]
        for edit in find_word_edits(normalized, normalized_draft):
            if max(edit.stop - edit.start, len(edit.words)) > _MAX_RESCORED_WORDS:
                continue
            first_text, last_text = texts[edit.start], texts[edit.stop - 1]
            punctuation = last_text[len(last_text.rstrip(_PUNCTUATION)) :]
            text = " ".join(spellings[word] for word in edit.words) + punctuation
            starts_sentence = not edit.start or texts[edit.start - 1][-1:] in ".!?"
            if first_text[:1].isupper() and starts_sentence:
                text = text[:1].upper() + text[1:]
            log_ratio = compute_log_likelihood_ratio(
                word_steps[edit.start][0],
                word_steps[edit.stop - 1][-1] + 1,
                self._tokenizer.encode(" " + _capitalize_pronoun_i(text)),
            )
            hypothesis = " ".join(normalized[edit.start : edit.stop])
            rescored[edit.start] = (
                RescoredAlternative(hypothesis, " ".join(edit.words), log_ratio),
            )
        return rescored

    def _build_words(
        self,
        tokens: list[int],
        probabilities: list[Tensor],
        steps: list[int],
        rescored: tuple[RescoredAlternative, ...],
    ) -> list[Word]:
        """Convert one space-delimited group of tokens. Its confidence ignores punctuation."""
        lexical_steps = [
            step for step in steps if normalize_word(self._tokenizer.decode([tokens[step]]))
        ]
        confidence = math.prod(float(probabilities[step][tokens[step]]) for step in lexical_steps)
        texts = split_words(self._tokenizer.decode([tokens[step] for step in steps]))
        words = [Word(text, certainty=confidence) for text in texts]
        if words:
            alternatives = self._get_alternatives(probabilities[steps[0]])
            words[0] = replace(words[0], alternatives=alternatives, rescored_alternatives=rescored)
        return words

    def _get_alternatives(self, probabilities: Tensor) -> tuple[tuple[str, float], ...]:
        """Return the most probable tokens of one step, merged by their normalized text."""
        totals: dict[str, float] = {}
        for probability, token in zip(*probabilities.topk(_ALTERNATIVE_COUNT), strict=True):
            if text := normalize_word(self._tokenizer.decode([int(token)])):
                totals[text] = totals.get(text, 0.0) + float(probability)
        return tuple(totals.items())


def _capitalize_pronoun_i(text: str) -> str:
    return re.sub(r"\bi\b", "I", text)
