"""Word splitting and text normalization."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mswohhf.core.text import normalize_text, normalize_word, split_words


@pytest.mark.parametrize(
    "text",
    [
        "ITS OKAY MY FAVORITE WELL MADE CAFE SCENE TEN",
        "IT'S OK MY FAVOURITE WELL MADE CAFE SCENE TEN",
        "It\u2019s OK\u200b, my favourite...well-made “café” scene: 10!",
        "its\u00a0okay\nmy favorite (well/made) cafe\u0301 scene — ten",
    ],
)
def test_recognizer_output_styles_normalize_identically(text):
    assert " ".join(normalize_text(text)) == "its okay my favorite well made cafe scene ten"


def test_split_words_preserves_punctuation():
    assert split_words('He said "no," for $3.50!') == ["He", "said", '"no,"', "for", "$3.50!"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "1.5 stars, 2,5 stars, .5 stars",
            "one point five stars two point five stars zero point five stars",
        ),
        ("10/10 or 10.0 / 10", "ten out of ten or ten out of ten"),
        ("50% and 5 %", "fifty percent and five percent"),
        ("-3, \u22121.8 and (+2)", "minus three minus one point eight and plus two"),
        ("a 5-star meal for 3-4 people", "a five star meal for three to four people"),
        (
            "$1, £20, 5€ and 1,200,000",
            "one dollar twenty pounds five euros and one million two hundred thousand",
        ),
        ("the 21st, 30th and 1990s", "the twenty first thirtieth and nineteen nineties"),
        ("24/7 at 5:30 in 2019", "twenty four seven at five thirty in twenty nineteen"),
        ("3½ or 4* or A+", "three and a half or four stars or a plus"),
        ("★★☆☆☆ ⭐️⭐️⭐️", "two out of five stars three stars"),
        ("s**t! sh!t, F***ING cr@p, t*rr*ble", "shit shit fucking crap terrible"),
        ("sh1t, $h!t, bull****", "shit shit bullshit"),
        ("*so* **he** wow!! R&D", "so he wow r and d"),
        ("was😡😡😡 👍🏽 I ❤️ 🍕 :(", "was infuriating great i love slice of pizza sad"),
        ("ter\u00adri\u200bble \ufeffaw\u2060ful", "terrible awful"),
        ("sooooo baaaad, goooood, Rocky III", "so bad good rocky iii"),
        ("\uff27\uff32\uff25\uff21\uff34", "great"),
    ],
)
def test_normalization_produces_spoken_form(text, expected):
    assert " ".join(normalize_text(text)) == expected


TEXTS = st.text() | st.text("ab s*t10.5/%-$😡★:) \u00ad")


@given(TEXTS)
def test_split_words_round_trips_any_text(text):
    words = split_words(f"{text} end")

    assert " ".join(words).split() == f"{text} end".split()
    assert all(map(normalize_word, words))


@given(st.integers(0, 10**12 - 1), st.integers(0, 10**12 - 1))
def test_distinct_numbers_have_distinct_spoken_forms(first, second):
    assert (normalize_word(f"{first:,}") == normalize_word(f"{second:,}")) == (first == second)
