"""Authorization and limits of the class board."""

import pytest

from mswohhf.core.errors import InputError
from mswohhf.teaching.board import MAX_POSTS_PER_SESSION, Board, Guess, Question, SharedResult
from mswohhf.teaching.outcomes import WordOutcome

QUESTION = Question("really fool", "fool", "cool", 2.3)


@pytest.mark.parametrize("wrong_key", [None, "", "kéy"])
def test_moderation_requires_the_teacher_key(wrong_key):
    board = Board("key")
    board.add_post(Guess(QUESTION, "cool", 2), [])
    (post,) = board.list_posts("key")

    for method, *arguments in (
        (board.reveal_posts, [post.id]),
        (board.remove_post, post.id),
        (board.set_question, QUESTION),
        (board.clear,),
        (board.export_csv,),
    ):
        with pytest.raises(InputError, match="Only the teacher"):
            method(wrong_key, *arguments)

    assert board.list_posts(wrong_key) == []


def test_later_post_stays_hidden_and_export_escapes_formulas():
    board, post_ids = Board("key"), []
    board.add_post(Guess(QUESTION, "=cool()", 2), post_ids)

    board.reveal_posts("key", post_ids)
    board.add_post(Guess(QUESTION, "later", 0), [])

    assert [post.content.word for post in board.list_posts()] == ["=cool()"]
    assert board.count_hidden_posts() == 1
    assert b"'=cool()" in board.export_csv("key")


def test_session_has_one_guess_per_question_and_a_post_limit():
    board, session_post_ids = Board("key"), []
    for word in ("full", "Cool!"):
        board.add_post(Guess(QUESTION, word, 1), session_post_ids)
    (post,) = board.list_posts("key")
    board.reveal_posts("key", session_post_ids)

    assert post.content.matches_model
    with pytest.raises(InputError, match="stands"):
        board.add_post(Guess(QUESTION, "fool", 1), session_post_ids)
    results = [
        SharedResult(WordOutcome("a", "b", "a", "repaired"), "", "", index, 0)
        for index in range(MAX_POSTS_PER_SESSION)
    ]
    for result in results[1:] * 2:
        board.add_post(result, session_post_ids)
    with pytest.raises(InputError, match="full"):
        board.add_post(results[0], session_post_ids)
