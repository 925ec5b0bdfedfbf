"""Verbalization of emoji, emoticons, star ratings and masked profanity.

The words assigned to the symbols are model-labeled.
"""

import re
import unicodedata

from mswohhf.core.lexicon import get_sentiment_words

# Each word is grammatical both after "it was" and at the end of a sentence. The Unicode names of
# these symbols are misleading: the furious face is named "pouting".
_SYMBOLS_BY_WORD = {
    "infuriating": "😡 😠 🤬 👿 😤 💢 😾 🖕 >:(",
    "disgusting": "🤮 🤢",
    "garbage": "💩 🗑 🚮",
    "bad": "👎 ❌",
    "sad": "😢 😞 😔 😟 🙁 ☹ 😿 😥 😓 🥺 :( :-( :(( :((( :'( =(",
    "crying": "😭",
    "heartbreaking": "💔 </3",
    "awful": "😩 😫 😖 😣",
    "annoying": "🙄 😒 😑",
    "stupid": "🤦 🤡",
    "boring": "😴 🥱 💤",
    "scary": "😨 😰 😱 😧 😦",
    "awkward": "😬",
    "disappointing": "😕 🫤 :/ :-/",
    "meh": "😐 😶 🤷 :|",
    "nice": "🙂 😊 ☺ 😌 😇 🤗 😉 😺 :) :-) :)) :))) ;) ;-) =) ^_^",
    "great": "👍 👏 🙌 😀 😃 😄 😁 😸 💪 ✅ :d :-d",
    "hilarious": "😂 🤣 😆 😹",
    "cool": "😎 🤘",
    "delicious": "😋 🤤",
    "perfect": "👌 💯",
    "amazing": "🔥 🤩 🤯 🎉 🥳 🏆 ✨",
    "wonderful": "😍 🥰 😻 😘",
    "love": "❤ ♥ 💕 💖 💗 💓 💞 💘 💙 💚 💛 💜 🧡 🤍 🫶 <3 <33 <333",
    "thanks": "🙏",
    "and": "&",
    "percent": "%",
}
_WORD_BY_SYMBOL = {
    symbol: word for word, symbols in _SYMBOLS_BY_WORD.items() for symbol in symbols.split()
}
_EMOTICON_PATTERN = "|".join(re.escape(symbol) for symbol in _WORD_BY_SYMBOL if len(symbol) > 1)
_SINGLE_CHARACTERS = "".join(symbol for symbol in _WORD_BY_SYMBOL if len(symbol) == 1)
SYMBOL_PATTERN = rf"(?:{_EMOTICON_PATTERN})(?![\w/()])|[{_SINGLE_CHARACTERS}\U0001F300-\U0001FAFF]"
STAR_RATING_PATTERN = "[★⭐🌟][★⭐🌟☆]*|☆+"

# In order of priority, for a masked word that matches several.
_PROFANITIES = (
    "shit fuck crap damn hell suck dick piss cunt ass sucks bitch shite shitty crappy sucked "
    "fucked fucker damned pissed fucking asshole bastard goddamn bullshit arsehole dickhead "
    "horseshit motherfucker"
).split()
_MASK_CHARACTERS = "*#@$%!&"
# A word that follows an asterisk is emphasized, not masked. Asterisks alone may be a rating.
MASKED_WORD_PATTERN = (
    rf"(?<![\w*])(?:[a-z]+(?:[{_MASK_CHARACTERS}]|[01](?=[a-z]+\b))[a-z{_MASK_CHARACTERS}]*"
    rf"|[$@][a-z][a-z{_MASK_CHARACTERS}]+|\*{{4}}(?:ing|ed)\b)"
)


def verbalize_symbol(symbol: str) -> str:
    """Return the word for a match of `SYMBOL_PATTERN`, or else the symbol's Unicode name."""
    return _WORD_BY_SYMBOL.get(symbol) or unicodedata.name(symbol, "").lower().replace("-", " ")


def verbalize_star_rating(stars: str) -> str:
    """Convert a match of `STAR_RATING_PATTERN` to text with digits: "2 out of 5 stars"."""
    filled_count = len(stars) - stars.count("☆")
    scale = f" out of {len(stars)}" if "☆" in stars else ""
    noun = "stars" if len(stars) > 1 else "star"
    return f"{filled_count}{scale} {noun}"


def unmask_word(text: str) -> str | None:
    """Recover the word from a match of `MASKED_WORD_PATTERN`, such as "cr@p" or "t*rr*ble".

    Returns:
        The word, or None if the characters mask no known word, as in "wow!" or "R&D".
    """
    masked_word = text.rstrip("!")
    if masked_word.isalpha():
        return None
    # For this word, the number of mask characters is often not the number of masked letters.
    if match := re.fullmatch(f"f[{_MASK_CHARACTERS}]{{2,}}(ing|ed|)", masked_word):
        return "fuck" + match[1]
    pattern = re.compile(re.sub(f"[{_MASK_CHARACTERS}01]", ".", masked_word))
    candidates = list(_PROFANITIES)
    if re.fullmatch(r"[a-z]+(?:\*+[a-z]+)+", masked_word):
        candidates += sorted(filter(pattern.fullmatch, get_sentiment_words()))
    return next(filter(pattern.fullmatch, candidates), None)
