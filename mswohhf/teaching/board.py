"""The class board: guesses and results that students choose to share, without names or audio."""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mswohhf.core.errors import InputError
from mswohhf.core.text import normalize_text
from mswohhf.teaching.outcomes import WordOutcome
from mswohhf.workbench.spreadsheets import encode_spreadsheet

MAX_POST_COUNT = 2_000
MAX_POSTS_PER_SESSION = 30
MAX_WORD_CHARACTERS = 30


@dataclass(frozen=True)
class Question:
    """An ASR hypothesis for which the class guesses the spoken word and the sentiment."""

    hypothesis: str
    """The uncorrected transcript."""
    doubted_text: str
    """The span that the corrector flagged. Empty if there is none."""
    model_word: str
    """The corrector's top candidate for that span."""
    model_score: float


@dataclass(frozen=True)
class Guess:
    """One student's answer to a question."""

    question: Question
    word: str
    score: float

    @property
    def matches_model(self) -> bool:
        """Whether `word` equals the corrector's top candidate after normalization."""
        model_word = self.question.model_word
        return bool(self.word) and normalize_text(self.word) == normalize_text(model_word)


@dataclass(frozen=True)
class SharedResult:
    """The outcome of one word of a student's clip. The rest of the sentence is not shared."""

    word_outcome: WordOutcome
    recognizer: str
    """The recognizer's display title."""
    degradation: str
    """A description of the degradation that was applied."""
    uncorrected_score: float
    score: float


@dataclass(frozen=True)
class Post:
    """An entry on the board. Only the teacher sees it until it is revealed."""

    id: str
    content: Guess | SharedResult
    is_revealed: bool = False


class Board:
    """A thread-safe, in-memory store of posts.

    Methods that moderate the board take the teacher key, and raise `InputError` if it is wrong.
    """

    def __init__(self, key: str) -> None:
        self._teacher_key = key
        self._lock = threading.Lock()
        self._posts_by_id: dict[str, Post] = {}
        self.question: Question | None = None

    def is_teacher_key(self, key: str | None) -> bool:
        """Compare `key` with the teacher key in constant time."""
        return secrets.compare_digest(
            (key or "").strip().encode(errors="replace"), self._teacher_key.encode()
        )

    def add_post(self, content: Guess | SharedResult, session_post_ids: list[str]) -> None:
        """Add a hidden post, replacing the session's duplicate of it or its earlier guess.

        Args:
            content: The guess or result to post.
            session_post_ids: IDs of the posts by the same session, updated in place. The caller
                stores this list, so that the board holds no link between posts and authors.

        Raises:
            InputError: The session's guess for this question is already revealed, or a limit on
                the number of posts is reached.
        """
        with self._lock:
            previous_posts = [
                self._posts_by_id[post_id]
                for post_id in session_post_ids
                if post_id in self._posts_by_id
            ]
            session_post_ids[:] = [post.id for post in previous_posts]
            for post in previous_posts:
                is_same_question = (
                    isinstance(content, Guess)
                    and isinstance(post.content, Guess)
                    and post.content.question == content.question
                )
                if is_same_question and post.is_revealed:
                    raise InputError(
                        "Your guess for this question has been revealed, so it stands. "
                        "Wait for the next question."
                    )
                if is_same_question or post.content == content:
                    del self._posts_by_id[post.id]
                    session_post_ids.remove(post.id)
            if (
                len(self._posts_by_id) >= MAX_POST_COUNT
                or len(session_post_ids) >= MAX_POSTS_PER_SESSION
            ):
                raise InputError(
                    f"The board is full: it holds {MAX_POSTS_PER_SESSION} entries per person and "
                    f"{MAX_POST_COUNT:,} in total. Ask the teacher to clear it."
                )
            if isinstance(content, Guess):
                word = " ".join(content.word.split())[:MAX_WORD_CHARACTERS]
                content = replace(content, word=word)
            new_post = Post(secrets.token_hex(8), content)
            self._posts_by_id[new_post.id] = new_post
            session_post_ids.append(new_post.id)

    def list_posts(self, key: str | None = None) -> list[Post]:
        """Return the revealed posts, or all posts if `key` is the teacher key.

        Posts are sorted by their random IDs, because arrival order would identify the authors.
        """
        is_teacher = self.is_teacher_key(key)
        with self._lock:
            visible_posts = [
                post for post in self._posts_by_id.values() if post.is_revealed or is_teacher
            ]
        return sorted(visible_posts, key=lambda post: post.id)

    def count_hidden_posts(self) -> int:
        """Count the posts that are not revealed yet."""
        with self._lock:
            return sum(not post.is_revealed for post in self._posts_by_id.values())

    def set_question(self, key: str | None, question: Question) -> None:
        """Make `question` the one that students answer."""
        self._require_teacher_key(key)
        self.question = question

    def reveal_posts(self, key: str | None, post_ids: Sequence[str]) -> None:
        """Reveal the given posts, ignoring unknown IDs.

        The IDs are explicit so that a post that arrived after the teacher's review stays hidden.
        """
        self._require_teacher_key(key)
        with self._lock:
            for post_id in post_ids:
                if post := self._posts_by_id.get(post_id):
                    self._posts_by_id[post_id] = replace(post, is_revealed=True)

    def remove_post(self, key: str | None, post_id: str) -> None:
        """Delete a post, if it exists."""
        self._require_teacher_key(key)
        with self._lock:
            self._posts_by_id.pop(post_id, None)

    def clear(self, key: str | None) -> None:
        """Delete all posts and the current question."""
        self._require_teacher_key(key)
        with self._lock:
            self._posts_by_id.clear()
            self.question = None

    def export_csv(self, key: str | None) -> bytes:
        """Encode all posts, including hidden ones, as CSV."""
        self._require_teacher_key(key)
        return encode_spreadsheet([_build_csv_row(post.content) for post in self.list_posts(key)])

    def _require_teacher_key(self, key: str | None) -> None:
        if not self.is_teacher_key(key):
            raise InputError(
                "Only the teacher can do that. Enter the key that the server printed at startup."
            )


def _build_csv_row(content: Guess | SharedResult) -> dict[str, object]:
    if isinstance(content, SharedResult):
        return {
            "kind": "result",
            "said": content.word_outcome.reference,
            "heard": content.word_outcome.hypothesis,
            "corrected": content.word_outcome.corrected,
            "outcome": content.word_outcome.outcome,
            "recogniser": content.recognizer,
            "damage": content.degradation,
            "uncorrected_score": content.uncorrected_score,
            "model_score": content.score,
        }
    return {
        "kind": "guess",
        "sentence": content.question.hypothesis,
        "guessed_word": content.word,
        "guessed_score": content.score,
        "model_word": content.question.model_word,
        "model_score": content.question.model_score,
    }


def generate_and_print_teacher_key() -> str:
    """Generate a random teacher key, print it to standard output and return it."""
    key = "-".join(secrets.token_hex(2) for _ in range(4))
    print(f"The teacher's key for the board: {key}", flush=True)
    return key
