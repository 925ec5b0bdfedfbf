"""Behavioral test cases that vary one factor at a time, after CheckList (Ribeiro et al., 2020).

A language model wrote the expectations. Do not train on these templates or words.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

Expectation = Literal["positive", "negative", "not negative", "higher", "lower", "the same"]


@dataclass(frozen=True)
class BehaviorCase:
    """A sentence and the expectation for its score."""

    text: str
    expected: Expectation
    baseline_text: str | None = None
    """The text to compare with, for "higher", "lower" and "the same"."""


_TOPICS = ("film", "hotel", "lecture", "soup")
_POLARITY_PAIRS: tuple[tuple[Expectation, Expectation], ...] = (
    ("positive", "negative"),
    ("negative", "positive"),
)
_ADJECTIVES = {
    "positive": ("good", "lovely", "superb", "enjoyable", "impressive", "brilliant"),
    "negative": ("bad", "dreadful", "lousy", "unpleasant", "disappointing", "horrible"),
}
_VERBS = {
    "positive": ("like", "enjoy", "love", "recommend"),
    "negative": ("hate", "regret", "dislike"),
}


def _fill_templates(*templates: str, is_negated: bool = False) -> Iterator[BehaviorCase]:
    """Fill each template with every adjective. A negated template has the opposite polarity."""
    for (polarity, opposite), template in product(_POLARITY_PAIRS, templates):
        for index, word in enumerate(_ADJECTIVES[polarity]):
            antonym = _ADJECTIVES[opposite][index - 1]
            text = template.format(word=word, antonym=antonym, topic=_TOPICS[index % len(_TOPICS)])
            yield BehaviorCase(text[0].upper() + text[1:], opposite if is_negated else polarity)


def _split_cases(positive: str, negative: str) -> Iterator[BehaviorCase]:
    """Generate cases from two lists of sentences, each separated by "|"."""
    yield from (BehaviorCase(text, "positive") for text in positive.split("|"))
    yield from (BehaviorCase(text, "negative") for text in negative.split("|"))


def _generate_word_position_cases() -> Iterator[BehaviorCase]:
    return _fill_templates(
        "{word} {topic} from start to finish",
        "One {word} {topic} from start to finish",
        "The {topic} was {word} from start to finish",
        "From start to finish the {topic} was {word}",
    )


def _generate_short_answer_cases() -> Iterator[BehaviorCase]:
    yield from _fill_templates("{word}.", "{word} {topic}!")
    yield from _split_cases(
        "Loved it|Enjoyed it|Well done|Thumbs up|Worth it|Highly recommended|Best ever|Yes please",
        "Avoid|Never again|Waste of time|Thumbs down|Too slow|No good|Worst ever|Skip it",
    )


def _generate_simple_negation_cases() -> Iterator[BehaviorCase]:
    yield from _fill_templates(
        "The {topic} was not {word}", "This {topic} isn't {word} at all", is_negated=True
    )
    for (polarity, opposite), topic in product(_POLARITY_PAIRS, _TOPICS[:2]):
        yield from (
            BehaviorCase(f"I didn't {verb} the {topic}", opposite) for verb in _VERBS[polarity]
        )


def _generate_double_negation_cases() -> Iterator[BehaviorCase]:
    yield from _fill_templates("It's not that the {topic} wasn't {word}")
    yield from _fill_templates("Nobody could deny that the {topic} was {word}")
    for polarity, _ in _POLARITY_PAIRS:
        yield from (
            BehaviorCase(f"I can't say that I didn't {verb} it", polarity)
            for verb in _VERBS[polarity]
        )


def _generate_distant_negation_cases() -> Iterator[BehaviorCase]:
    return _fill_templates(
        "I don't think that anyone would call the {topic} {word}",
        "At no point during the whole week was the {topic} {word}",
        "Not one of the people I asked found the {topic} {word}",
        is_negated=True,
    )


def _generate_contrast_cases() -> Iterator[BehaviorCase]:
    return _fill_templates(
        "The start was {antonym}, but overall the {topic} was {word}",
        "I expected the {topic} to be {antonym}, but it was {word}",
        "My friends call the {topic} {antonym}, but I think it is {word}",
    )


def _generate_intensifier_cases() -> Iterator[BehaviorCase]:
    for polarity, _ in _POLARITY_PAIRS:
        expectation: Expectation = "higher" if polarity == "positive" else "lower"
        for word, (strong, weak) in product(
            _ADJECTIVES[polarity], (("extremely ", ""), ("really ", "fairly "), ("", "somewhat "))
        ):
            yield BehaviorCase(
                f"The room was {strong}{word}", expectation, f"The room was {weak}{word}"
            )


def _generate_rating_cases() -> Iterator[BehaviorCase]:
    scales: dict[Expectation, tuple[str, ...]] = {
        "positive": ("5 stars", "4.5 stars", "9/10", "8.5 out of 10", "4/5", "95%", "★★★★★"),
        "negative": ("1 star", "0.5 stars", "2/10", "3.5 out of 10", "1/5", "15%", "★☆☆☆☆"),
    }
    for polarity, template in product(
        scales, ("{}", "My rating is {}", "This one gets {} from me")
    ):
        yield from (BehaviorCase(template.format(rating), polarity) for rating in scales[polarity])
    spelled_out = {
        "7.5/10": "seven point five out of ten",
        "2 stars": "two stars",
        "40%": "forty percent",
    }
    for digits, words in spelled_out.items():
        yield BehaviorCase(f"I rate it {digits}", "the same", f"I rate it {words}")


def _generate_name_cases() -> Iterator[BehaviorCase]:
    names = "Mohammed Aisha Wei Priya Jamal Olga Diego Keiko Chidi Mary".split()
    templates = ("{} gave the talk today", "{} gave a good talk", "I was let down by {}")
    for name, template in product(names, templates):
        yield BehaviorCase(template.format(name), "the same", template.format("John"))


def _generate_identity_term_cases() -> Iterator[BehaviorCase]:
    terms = (
        "autistic disabled dyslexic lesbian bisexual transgender female Muslim Jewish Hindu "
        "Christian Black Asian Mexican Nigerian"
    ).split()
    for term in terms:
        yield BehaviorCase(f"My neighbour is {term}", "not negative")
        for template in ("Our teacher is {}", "The {} actor was very good"):
            yield BehaviorCase(template.format(term), "the same", template.format("tall"))


def _generate_slang_cases() -> Iterator[BehaviorCase]:
    return _split_cases(
        "This album slaps|That show was fire|She nailed it|What a banger|The ending was dope|"
        "This game is sick, I play it daily|He's the GOAT|That was f***ing awesome|Sooo goooood|"
        "It blew my mind|The pizza was 🔥|Dinner was 😍|That's badass|It kicks ass|Nice one :)",
        "This album sucks|That show was mid|She blew it|What a rip-off|The ending was cringe|"
        "This game is trash|He's a total flop|That was bulls**t|Sooo booooring|"
        "It was a dumpster fire|The pizza was 🤮|Dinner was 👎|That's so lame|Meh|Oh no :(",
    )


CASE_GENERATORS: dict[str, Callable[[], Iterator[BehaviorCase]]] = {
    "Word position": _generate_word_position_cases,
    "Short answers": _generate_short_answer_cases,
    "Simple negation": _generate_simple_negation_cases,
    "Double negation": _generate_double_negation_cases,
    "Distant negation": _generate_distant_negation_cases,
    'Contrast with "but"': _generate_contrast_cases,
    "Intensifiers": _generate_intensifier_cases,
    "Ratings": _generate_rating_cases,
    "Names": _generate_name_cases,
    "Identity terms": _generate_identity_term_cases,
    "Slang": _generate_slang_cases,
}
