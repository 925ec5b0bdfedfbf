"""Greedy CTC decoding, and forced alignment of words to Parakeet's CTC output."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np

from mswohhf.core.segment import CTC_ALPHABET, FloatArray, Span, UtteranceAudio, Word
from mswohhf.core.text import cache_by_word, normalize_word
from mswohhf.runtime.downloads import PARAKEET

if TYPE_CHECKING:
    from tokenizers import Tokenizer

CTC_FRAME_SECONDS = 0.08
"""The stride of Parakeet's output frames."""
BLANK_ID = 1024
"""The ID of Parakeet's CTC blank, which is its last token."""
_SECONDS_PER_LETTER = 0.03
_MIN_WORD_SECONDS = 0.04


@cache
def _load_tokenizer() -> Tokenizer:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(PARAKEET.fetch_file("tokenizer.json")))


@cache
def get_token_texts() -> list[str]:
    """Return the text of each Parakeet token, by ID.

    A word-initial token starts with a space. A special token, such as the blank, is empty.
    """
    tokens = (str(_load_tokenizer().id_to_token(token_id)) for token_id in range(BLANK_ID + 1))
    return ["" if token[0] == "<" else token.replace("▁", " ") for token in tokens]


@cache_by_word
def tokenize_text(text: str) -> tuple[int, ...]:
    """Convert lower-case `text` to Parakeet token IDs, without special tokens."""
    token_ids = _load_tokenizer().encode(text).ids
    return tuple(token_id for token_id in token_ids if get_token_texts()[token_id])


def decode_ctc_greedy(log_probs: FloatArray) -> list[Word]:
    """Decode Parakeet's log-probabilities, of shape (frame, token), to words without times."""
    return [word for word, _ in _decode_greedy(log_probs, get_token_texts())]


def decode_characters_greedy(log_probs: FloatArray, alphabet: Sequence[str]) -> list[Word]:
    """Decode the output of a character-level CTC model, such as wav2vec2.

    Args:
        log_probs: Shape (frame, token).
        alphabet: The text of each token: empty for the blank, and a space between words.

    Returns:
        Words without times. Each keeps its `character_log_probs` for the corrector, from the end
        of the previous word to its own end.
    """
    # Sum the probabilities into the project's own alphabet. Other tokens count as its blank.
    columns = [
        CTC_ALPHABET.index(letter) if letter and letter in CTC_ALPHABET else 0
        for letter in alphabet
    ]
    probabilities = np.exp(log_probs.astype(float)) @ np.eye(len(CTC_ALPHABET))[columns]
    character_log_probs = np.log(probabilities + 1e-11).round(1)
    decoded = _decode_greedy(log_probs, alphabet)
    boundaries = [0, *(stop for _, stop in decoded[:-1]), len(character_log_probs)]
    return [
        replace(word, character_log_probs=character_log_probs[start:stop])
        for (word, _), (start, stop) in zip(decoded, pairwise(boundaries), strict=False)
    ]


def _decode_greedy(log_probs: FloatArray, token_texts: Sequence[str]) -> list[tuple[Word, int]]:
    """Return each word with the index of the frame after it.

    A word's confidence is that of its least confident token.
    """
    token_ids = log_probs.argmax(1).tolist()
    frame_confidences = np.exp(log_probs.max(1)).tolist()
    characters = []  # Each with its token's confidence and stop frame.
    for token_id, repeated_frames in groupby(range(len(token_ids)), key=token_ids.__getitem__):
        frames = [*repeated_frames]
        for character in token_texts[token_id]:
            confidence = max(frame_confidences[frame] for frame in frames)
            characters.append((character, confidence, frames[-1] + 1))
    words = []
    for _, group in groupby(characters, key=lambda entry: entry[0] == " "):
        letters, confidences, stop_frames = zip(*group, strict=True)
        if normalize_word(text := "".join(letters)):
            words.append((Word(text, certainty=min(confidences)), stop_frames[-1]))
    return words


def align_words(words: Sequence[Word], audio: UtteranceAudio) -> list[Span]:
    """Compute each word's start and end, in seconds into the clip, by forced alignment.

    If the words need more frames than `audio` has, its duration is divided evenly among them.
    """
    if (
        not words
        or (frames := _align_frames([word.text for word in words], audio.ctc_log_probs)) is None
    ):
        return [*pairwise(np.linspace(audio.start, audio.end, len(words) + 1).tolist())]
    starts, ends = audio.ctc_start + CTC_FRAME_SECONDS * np.array(frames).T
    # A token occupies one frame whatever its duration, so a long final token extends its word.
    final_tokens = (get_token_texts()[_tokenize_word(word.text)[-1]] for word in words)
    final_lengths = np.array([len(token.strip()) for token in final_tokens])
    ends = ends + _SECONDS_PER_LETTER * (final_lengths - 2).clip(min=0)
    # A word may align to the silence padding. Reserve a minimum duration for each in the audio.
    min_seconds = min(_MIN_WORD_SECONDS, (audio.end - audio.start) / len(words))
    word_indices = np.arange(len(words))
    earliest_starts = audio.start + min_seconds * word_indices
    latest_starts = audio.end - min_seconds * (len(words) - word_indices)
    starts = starts.clip(earliest_starts, latest_starts)
    ends = ends.clip(starts + min_seconds, np.r_[starts[1:], audio.end])
    return [*zip(starts.tolist(), ends.tolist(), strict=True)]


def _align_frames(words: Sequence[str], log_probs: FloatArray) -> list[tuple[int, int]] | None:
    """Return each word's start and stop frames, or None if there are too few frames."""
    labels: list[int] = []
    state_ranges = []  # The trellis states of each word's first and last tokens.
    for word in words:
        token_ids = _tokenize_word(word)
        state_ranges.append((2 * len(labels) + 1, 2 * (len(labels) + len(token_ids)) - 1))
        labels += token_ids
    if (path := _find_viterbi_path(labels, log_probs)) is None:
        return None
    return [
        (int(np.searchsorted(path, first_state)), int(np.searchsorted(path, last_state, "right")))
        for first_state, last_state in state_ranges
    ]


def _tokenize_word(word: str) -> tuple[int, ...]:
    """Tokenize the normalized `word`, keeping any apostrophe, since Parakeet outputs those."""
    stripped = word.lower().replace("\u2019", "'").strip(".,;:!?\"'")
    text = stripped if stripped.replace("'", "") == normalize_word(word) else normalize_word(word)
    # A word in another script has no tokens but has a duration, so it gets a placeholder.
    return tokenize_text(text) or tokenize_text("a")


def _find_viterbi_path(labels: list[int], log_probs: FloatArray) -> np.ndarray | None:
    """Return the trellis state at each frame, or None if no path exists.

    State 2i + 1 emits label i, and the even states emit blanks.
    """
    state_tokens = np.full(2 * len(labels) + 1, BLANK_ID)
    state_tokens[1::2] = labels
    state_count = len(state_tokens)
    # A blank may be skipped only between two different labels.
    skip_log_probs = np.full(state_count, -np.inf)
    skip_log_probs[2:][state_tokens[2:] != state_tokens[:-2]] = 0.0
    transitions = np.full((3, state_count), -np.inf)  # Row n: arriving from n states earlier.
    scores = np.full(state_count, -np.inf)
    scores[0] = 0.0
    backpointers = np.empty((len(log_probs), state_count), np.int8)
    for frame, emissions in enumerate(log_probs[:, state_tokens]):
        transitions[0] = scores
        transitions[1, 1:] = scores[:-1]
        transitions[2, 2:] = scores[:-2] + skip_log_probs[2:]
        backpointers[frame] = transitions.argmax(0)
        scores = transitions.max(0) + emissions
    state = state_count - 2 + int(scores[-2:].argmax())
    if not np.isfinite(scores[state]):
        return None
    path = np.empty(len(log_probs), int)
    for frame in reversed(range(len(log_probs))):
        path[frame] = state
        state -= int(backpointers[frame, state])
    return path
