"""Language identification of text."""

import pytest

from mswohhf.core.errors import InputError
from mswohhf.core.language_id import detect_non_english_language

SPANISH_TEXT = "La película fue maravillosa, me encantó cada minuto"


@pytest.mark.parametrize(
    ("text", "expected_language"),
    [
        ("La película fue maravillosa", "Spanish"),
        ("No me gusta", "Spanish"),
        ("Der Film war langweilig", "German"),
        ("C'est nul", "French"),
        ("Отличный фильм", "another language"),
        ("这个 iPhone 手机壳质量很差", "another language"),
        *((text, None) for text in ("Terrible", "meh", "C'mon!", "just so forin", "10/10", "😡")),
        *((text, None) for text in ("The crème brûlée was divine", "Almodóvar at his best")),
    ],
)
def test_non_english_language_is_identified(text, expected_language):
    assert detect_non_english_language(text) == expected_language


def test_analyzer_rejects_non_english_text(analyzer):
    with pytest.raises(InputError, match="seems to be in Spanish"):
        analyzer.analyze(text=SPANISH_TEXT)
