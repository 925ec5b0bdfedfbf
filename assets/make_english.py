"""Converts PocketSphinx's pronunciation dictionary and trigram model into assets/english.

It requires `pip install pocketsphinx==5.1.1`. PocketSphinx has no wheel for some Python versions,
so the package ships these files instead of depending on it.
"""

import gzip
import math
from pathlib import Path

import numpy as np
import pocketsphinx

from mswohhf.correction.trigrams import ENGLISH_ASSETS_DIRECTORY, STEPS_PER_NAT

_NATS_PER_SPHINX_UNIT = math.log(1.0001)  # Sphinx stores logarithms to the base 1.0001.
_CODE_BITS = 16
_CODEBOOK_SIZE = 2**_CODE_BITS
_UNIGRAM_DTYPE = np.dtype([("log_prob", "<f4"), ("backoff", "<f4"), ("child_offset", "<u4")])


def unpack_trie_level(
    data: bytes, row_count: int, bit_widths: list[int]
) -> tuple[list[np.ndarray], bytes]:
    """Unpack one bit-packed level of the trie from the start of `data`.

    Args:
        data: The unread part of the model file.
        row_count: The number of n-grams in the level. A sentinel row follows them.
        bit_widths: The width of each column.

    Returns:
        The columns, each of length `row_count + 1`, and the bytes after the level.
    """
    bit_count = (row_count + 1) * sum(bit_widths)
    byte_count = (bit_count + 7) // 8 + 8
    bits = np.unpackbits(np.frombuffer(data, np.uint8, byte_count), bitorder="little")
    rows = bits[:bit_count].reshape(row_count + 1, -1)
    columns = np.split(rows, np.cumsum(bit_widths)[:-1], axis=1)
    return [column @ (1 << np.arange(column.shape[1])) for column in columns], data[byte_count:]


def quantize_log_values(sphinx_values: np.ndarray) -> np.ndarray:
    """Convert Sphinx's logarithms to int16 steps of 1 / `STEPS_PER_NAT` nats."""
    steps = sphinx_values * _NATS_PER_SPHINX_UNIT * STEPS_PER_NAT
    return steps.round().clip(-32767, 32767).astype(np.int16)


def convert_trigram_model(data: bytes) -> dict[str, np.ndarray]:
    """Convert Sphinx's binary trie into the named arrays that `BackoffTrigramModel` reads."""
    data = data.removeprefix(b"Trie Language Model\3")
    header = np.frombuffer(data, "<u4", 4)
    word_count, bigram_count, trigram_count, _ = header.tolist()
    codebooks = np.frombuffer(data, "<f4", 3 * _CODEBOOK_SIZE, header.nbytes).reshape(3, -1)
    bigram_codebook, backoff_codebook, trigram_codebook = codebooks
    data = data[header.nbytes + codebooks.nbytes :]

    unigrams = np.frombuffer(data, _UNIGRAM_DTYPE, word_count + 1)
    id_bits = word_count.bit_length()
    (bigram_word_ids, backoff_codes, bigram_codes, trigram_offsets), data = unpack_trie_level(
        data[unigrams.nbytes :],
        bigram_count,
        [id_bits, _CODE_BITS, _CODE_BITS, trigram_count.bit_length()],
    )
    (trigram_word_ids, trigram_codes), data = unpack_trie_level(
        data, trigram_count, [id_bits, _CODE_BITS]
    )

    # The header's counts include a few n-grams that the trie lacks.
    bigram_count = unigrams["child_offset"][-1]
    trigram_count = trigram_offsets[bigram_count]
    return {
        "words": np.frombuffer(data[4:-1], np.uint8),
        "word_fits": quantize_log_values(unigrams["log_prob"][:-1]),
        "word_backoffs": quantize_log_values(unigrams["backoff"][:-1]),
        "pair_counts": np.diff(unigrams["child_offset"]).astype(np.int32),
        "pair_steps": np.diff(bigram_word_ids[:bigram_count], prepend=0).astype(np.int32),
        "pair_fits": quantize_log_values(bigram_codebook[bigram_codes[:bigram_count]]),
        "pair_backoffs": quantize_log_values(backoff_codebook[backoff_codes[:bigram_count]]),
        "triple_counts": np.diff(trigram_offsets[: bigram_count + 1]).astype(np.int32),
        "triple_steps": np.diff(trigram_word_ids[:trigram_count], prepend=0).astype(np.int32),
        "triple_fits": quantize_log_values(trigram_codebook[trigram_codes[:trigram_count]]),
    }


def main() -> None:
    """Write both files."""
    model_directory = Path(pocketsphinx.get_model_path("en-us"))
    dictionary = gzip.compress((model_directory / "cmudict-en-us.dict").read_bytes(), mtime=0)
    (ENGLISH_ASSETS_DIRECTORY / "pronunciations.txt.gz").write_bytes(dictionary)
    arrays = convert_trigram_model((model_directory / "en-us.lm.bin").read_bytes())
    np.savez_compressed(ENGLISH_ASSETS_DIRECTORY / "trigrams.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
