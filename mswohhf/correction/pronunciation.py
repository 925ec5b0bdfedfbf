"""Spellings and pronunciations of normalized words, from the CMU Pronouncing Dictionary."""

import gzip
import re
from functools import cache

from mswohhf.core.text import cache_by_word
from mswohhf.correction.trigrams import ENGLISH_ASSETS_DIRECTORY

# ARPAbet phones, grouped by confusability.
_PHONE_GROUPS = (
    "IY IH Y", "EH EY AE AY", "AH AA AO AW", "OW UH UW OY W", "ER R", "L", "M N NG",
    "P B", "T D", "K G", "F V TH DH", "S Z", "SH ZH CH JH", "HH",
)  # fmt: skip
# A phone is encoded as two characters, its group's and its own, so that Levenshtein distance is 1
# for a substitution within a group and 2 for any other edit. The confusion counts of a checkpoint
# are keyed by the second character.
_PHONE_CODES = {
    phone: chr(33 + group_index) + chr(64 + 5 * group_index + phone_index)
    for group_index, group in enumerate(_PHONE_GROUPS)
    for phone_index, phone in enumerate(group.split())
}
_DELETE_VOWEL_GROUPS = {ord(_PHONE_CODES[vowel][0]): None for vowel in ("IY", "EH", "AH", "OW")}

# Grapheme-to-phoneme rules for out-of-vocabulary words, which wav2vec2 often outputs. The first
# pattern that matches wins.
_G2P_RULES = (
    ("[ts]ion", "SH AH N"), ("ough|augh|a[uw]", "AO"), ("igh", "AY"), ("t?ch", "CH"), ("sh", "SH"),
    ("th", "TH"), ("ph|f+", "F"), ("wh?", "W"), ("ng", "NG"), ("qu", "K W"), ("x", "K S"),
    ("c(?=[eiy])|s+", "S"), ("[ckq]+", "K"), ("d?ge$|j", "JH"), ("e[ea]|ie|e?y$", "IY"),
    ("oo|ew|ue", "UW"), ("o[uw]", "AW"), ("o[iy]", "OY"), ("a[iy]|a(?=.e$)", "EY"),
    ("i(?=.e$)", "AY"), ("oa|o(?=.e$)|o$", "OW"), ("[eiu]r+", "ER"), ("(?<=..)e$", ""),
    ("a$|u", "AH"), ("a", "AE"), ("e", "EH"), ("^y", "Y"), ("[iy]", "IH"), ("o", "AA"), ("h", "HH"),
    *((f"{letter}+", letter.upper()) for letter in "bdglmnprtvz"),
)  # fmt: skip
_G2P_PATTERN = re.compile("|".join(f"({pattern})" for pattern, _ in _G2P_RULES))


@cache
def _load_dictionary() -> dict[str, str]:
    """Load the mapping from each spelling to its space-separated phones."""
    path = ENGLISH_ASSETS_DIRECTORY / "pronunciations.txt.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    return {word: phones for word, _, phones in (line.partition(" ") for line in text.splitlines())}


def get_dictionary_words() -> set[str]:
    """Return the dictionary's purely alphabetic entries."""
    return {word for word in _load_dictionary() if word.isalpha()}


@cache_by_word
def find_spellings(word: str) -> tuple[str, ...]:
    """Find the dictionary entries that normalize to `word`: "well" gives "well" and "we'll"."""
    forms = [word, *(f"{word[:-n]}'{word[-n:]}" for n in (1, 2) if len(word) > n)]
    return tuple(form for form in forms if form in _load_dictionary())


@cache_by_word
def encode_word(word: str) -> str:
    """Encode the pronunciation of a normalized word, as two characters for each phone."""
    if spellings := find_spellings(word):
        phones = _load_dictionary()[spellings[0]]
    else:
        # Each rule is one capture group, and groups are numbered from 1.
        rules = (_G2P_RULES[(match.lastindex or 0) - 1] for match in _G2P_PATTERN.finditer(word))
        phones = " ".join(rule_phones for _, rule_phones in rules)
    return "".join(_PHONE_CODES[phone] for phone in phones.split())


@cache_by_word
def encode_phrase(phrase: str) -> str:
    """Concatenate the encoded pronunciations of space-separated normalized words."""
    return "".join(map(encode_word, phrase.split()))


def extract_consonants(encoded_phones: str) -> str:
    """Extract the group codes of the consonants, which are misrecognized less than vowels."""
    return encoded_phones[::2].translate(_DELETE_VOWEL_GROUPS)
