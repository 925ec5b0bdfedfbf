"""The built-in lessons. Each step names a clip and a view, which is computed from that clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mswohhf.teaching.analysis_request import AnalysisRequest

LessonView = Literal[
    "heard", "guess", "said", "repaired", "ladder", "score", "record", "break", "noise",
    "recognisers", "parts", "tam", "cafm", "fbafm", "rates",
]  # fmt: skip
VIEW_TITLES: dict[LessonView, str] = {
    "heard": "What was heard",
    "guess": "Guess the word",
    "said": "What was said",
    "repaired": "What was repaired",
    "ladder": "Four methods",
    "score": "The score",
    "record": "Your turn",
    "break": "Break it",
    "noise": "As the noise rises",
    "recognisers": "Three recognisers",
    "parts": "Words, voice, face",
    "tam": "Where it looks",
    "cafm": "Where it listens",
    "fbafm": "What it weighs",
    "rates": "How often?",
}
# Each has exactly one strong sentiment word, so that the score depends on recognizing it.
RECORDING_PROMPTS = (
    "The driver was rude.",
    "That was a lovely evening.",
    "The hotel was terrible.",
    "Her new book is brilliant.",
    "The second half was awful.",
    "The soup was delicious.",
)


@dataclass(frozen=True)
class Chapter:
    """Consecutive lesson steps that use the same clip."""

    clip: str | AnalysisRequest | None
    """A bundled example's file name, a teacher's request, or None for a student's recording."""
    steps: Sequence[tuple[LessonView, str]]
    """The view of each step, and the question to ask the class."""


@dataclass(frozen=True)
class LessonStep:
    """One screen of a lesson."""

    chapter_index: int
    clip: str | AnalysisRequest | None
    view: LessonView
    question: str


def flatten_steps(chapters: Sequence[Chapter]) -> list[LessonStep]:
    """List the steps of all chapters in order."""
    return [
        LessonStep(chapter_index, chapter.clip, view, question)
        for chapter_index, chapter in enumerate(chapters)
        for view, question in chapter.steps
    ]


_POLARITY_FLIP_CHAPTER = Chapter(
    "cool.flac",
    [
        ("heard", "The model read this. Do you think that the speaker is displeased?"),
        ("guess", "Which word was really said?"),
        ("said", "How many of the words are wrong?"),
        ("repaired", "What did you go by: the sentence, or the sound?"),
        ("ladder", "Which is the first method to find the word?"),
        ("score", "How much of the score hung on one word?"),
    ],
)
_RECORDING_STEPS: list[tuple[LessonView, str]] = [
    ("record", "Who will read a sentence?"),
    ("break", "Which damage will be the first to break it?"),
    ("score", "Did the repair bring the score back?"),
]
_MISSED_ERROR_CHAPTER = Chapter(
    "lame.flac", [("score", "Why might the corrector have left this alone?")]
)
_WRONG_CORRECTION_CHAPTER = Chapter(
    "grim.flac", [("score", "Which is worse: a miss, or a wrong correction?")]
)
_CORRECTION_RATES_STEP: tuple[LessonView, str] = (
    "rates",
    "How sure should a system be before it rewrites your words?",
)

LESSONS = {
    "15 minutes": [
        _POLARITY_FLIP_CHAPTER,
        Chapter(None, _RECORDING_STEPS),
        _MISSED_ERROR_CHAPTER,
        _WRONG_CORRECTION_CHAPTER,
        Chapter(
            "contrasts/smile.webm",
            [
                ("tam", "The words are neutral. What else is there to go by?"),
                _CORRECTION_RATES_STEP,
            ],
        ),
    ],
    "50 minutes": [
        _POLARITY_FLIP_CHAPTER,
        Chapter(
            "boring.flac",
            [
                ("guess", "This is not even a word. Is that easier or harder to repair?"),
                ("ladder", "What does each method know that the one before did not?"),
            ],
        ),
        Chapter(
            "ridiculous.flac",
            [
                ("guess", "Can the sentence alone tell you?"),
                ("repaired", "Which counts for more here: context or sound?"),
            ],
        ),
        Chapter(
            None,
            [
                *_RECORDING_STEPS,
                ("recognisers", "Which is the hardest to fool?"),
            ],
        ),
        Chapter("cool.flac", [("noise", "Where does correction stop helping?")]),
        _MISSED_ERROR_CHAPTER,
        _WRONG_CORRECTION_CHAPTER,
        Chapter(
            "contrasts/smile.webm",
            [
                ("parts", "The words are neutral. Where does the score come from?"),
                ("tam", "When does the model look at the face?"),
            ],
        ),
        Chapter(
            "contrasts/lively.flac",
            [
                ("cafm", "Does a word draw only on its own moment?"),
                ("fbafm", "Would the voice get this weight in a monotone?"),
            ],
        ),
        Chapter(
            "contrasts/monotone.flac",
            [("fbafm", "The same words. What has changed?"), _CORRECTION_RATES_STEP],
        ),
    ],
}
