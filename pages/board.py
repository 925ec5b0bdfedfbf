"""The Board page: a class's guesses beside the model's, and the word errors that it shared."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import streamlit as st

from mswohhf.core.analysis import SENTIMENT_LABELS, format_signed
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.interlinear import DELETION_MARK
from mswohhf.figures.markup import classroom_macros, html_macros
from mswohhf.teaching.board import MAX_WORD_CHARACTERS, Guess, Post, Question, SharedResult
from mswohhf.teaching.explanations import explain_word_outcome
from mswohhf.ui import analysis_queries, layout
from mswohhf.ui.board_sharing import (
    build_doubt_question,
    build_sentiment_question,
    get_board,
    get_board_state,
    get_teacher_key,
    post_to_board,
)
from mswohhf.ui.controls import render_download_button, render_note
from mswohhf.ui.examples import get_example

REFRESH_INTERVAL_SECONDS = 3
POSTS_PER_PAGE = 40
MAX_OUTCOME_ROWS = 40
MAX_GUESSED_WORDS = 12
NEUTRAL_LABEL_INDEX = len(SENTIMENT_LABELS) // 2
DEFAULT_QUESTION_EXAMPLE = "cool.flac"
"""The first clip of the built-in lessons."""


def build_default_question() -> Question:
    """Build the question that students answer until the teacher asks another."""
    request = get_example(DEFAULT_QUESTION_EXAMPLE).to_request()
    analysis = analysis_queries.get_original_analysis(request)
    segment = analysis.segments[0]
    if segment.doubts:
        return build_doubt_question(segment, segment.doubts[0])
    return build_sentiment_question(analysis)


def render_guess_form(question: Question) -> None:
    """Render the form in which a student guesses the spoken word and the sentiment."""
    render_note(question.hypothesis, "transcript")
    with st.form(f"guess-{hash(question)}", border=False):
        word = ""
        if question.doubted_text:
            render_note(
                f"Which word was really said, in place of “{question.doubted_text}”?",
                "figure-caption",
            )
            word = st.text_input("Your word", max_chars=MAX_WORD_CHARACTERS)
        label = st.select_slider(
            "How does the speaker feel?", SENTIMENT_LABELS, SENTIMENT_LABELS[NEUTRAL_LABEL_INDEX]
        )
        if st.form_submit_button("Add my guess", type="primary"):
            score = SENTIMENT_LABELS.index(label) - NEUTRAL_LABEL_INDEX
            post_to_board(Guess(question, word, score))


def render_teacher_sign_in() -> None:
    """Render the input for the teacher key. Call it only if the session has no valid key."""
    board_state = get_board_state()

    def store_key() -> None:
        board_state.entered_key = st.session_state["given_key"]

    with st.expander("I am the teacher"):
        st.text_input(
            "The key that the server printed", type="password", key="given_key", on_change=store_key
        )
        if board_state.entered_key:
            board_state.entered_key = None
            render_note("That is not the key.", "error-message")


def describe_post(post: Post) -> str:
    """Describe a post in one line, for the teacher's list."""
    content = post.content
    if isinstance(content, SharedResult):
        description = explain_word_outcome(content.word_outcome)
    else:
        description = f"Guess: {content.word} {format_signed(content.score, 0)}"
    return description if post.is_revealed else f"{description} (waiting)"


def render_moderation_controls(teacher_key: str) -> None:
    """Render the teacher's controls to review, reveal, export and remove posts."""
    board = get_board()
    posts = sorted(board.list_posts(teacher_key), key=lambda post: post.is_revealed)
    hidden_post_ids = [post.id for post in posts if not post.is_revealed]
    with st.container(horizontal=True):
        st.button("Look for new entries")  # A click reruns the page, which lists the posts again.
        st.button(
            f"Reveal these {len(hidden_post_ids)}",
            type="primary",
            disabled=not hidden_post_ids,
            on_click=partial(board.reveal_posts, teacher_key, hidden_post_ids),
        )
        if posts:
            render_download_button("Export", partial(board.export_csv, teacher_key), "board.csv")
        with st.popover("Clear"):
            st.button("Remove every entry", on_click=partial(board.clear, teacher_key))
    # Collapsed by default, because the teacher's screen may be projected.
    with st.expander("Read the entries"):
        page_count = math.ceil(len(posts) / POSTS_PER_PAGE)
        page = st.pagination(page_count, key=f"board-page-{page_count}") if page_count > 1 else 1
        for post in posts[(page - 1) * POSTS_PER_PAGE : page * POSTS_PER_PAGE]:
            with st.container(horizontal=True, vertical_alignment="center"):
                render_note(describe_post(post), "entry")
                remove_post = partial(board.remove_post, teacher_key, post.id)
                st.button("Remove", key=post.id, on_click=remove_post)


def render_guesses(guesses: Sequence[Guess], current_question: Question | None) -> None:
    """Render the guesses for each question, starting with `current_question`."""
    questions = sorted(
        {guess.question for guess in guesses},
        key=lambda question: (question != current_question, question.hypothesis),
    )
    for question in questions:
        answers = [guess for guess in guesses if guess.question == question]
        word_counts = Counter(guess.word.casefold() for guess in answers if guess.word)
        top_words = word_counts.most_common(MAX_GUESSED_WORDS)
        st.html(
            html_macros.render_paragraph(question.hypothesis, "transcript")
            + classroom_macros.render_guess_histogram(question, answers, top_words)
        )


def render_word_outcomes(results: Sequence[SharedResult]) -> None:
    """Render a table of the most frequent word outcomes, if there are any."""
    outcome_counts = Counter(result.word_outcome for result in results)
    rows = [
        {
            "Said": word_outcome.reference,
            "Heard": word_outcome.hypothesis or DELETION_MARK,
            "Became": word_outcome.corrected or DELETION_MARK,
            "Outcome": word_outcome.outcome,
            "Times": str(count),
        }
        for word_outcome, count in outcome_counts.most_common(MAX_OUTCOME_ROWS)
    ]
    if rows:
        st.html(html_macros.render_table(rows))


@st.fragment(run_every=REFRESH_INTERVAL_SECONDS)
def render_revealed_posts(current_question: Question | None) -> None:
    """Render the revealed posts, and rerun the page if the teacher has changed the question."""
    board = get_board()
    if board.question != current_question:
        st.rerun()
    contents = [post.content for post in board.list_posts()]
    render_note(
        f"{len(contents)} shown, {board.count_hidden_posts()} waiting for the teacher.",
        "board-count",
    )
    guesses = [content for content in contents if isinstance(content, Guess)]
    render_guesses(guesses, current_question)
    render_word_outcomes([content for content in contents if isinstance(content, SharedResult)])


def render_page() -> None:
    """Render the teacher's or a student's controls, beside the revealed posts."""
    layout.render_page_header(
        "Board", "Nothing is here unless someone chose to add it. It holds no name and no sound."
    )
    if not RuntimeConfig.from_environment().class_mode:
        render_note("The board is for a class's server. Start one with: mswohhf app --class")
        return
    controls_column, posts_column = st.columns([2, 3], gap="large")
    with controls_column:
        if teacher_key := get_teacher_key():
            render_moderation_controls(teacher_key)
        else:
            render_guess_form(get_board().question or build_default_question())
            render_teacher_sign_in()
    with posts_column:
        render_revealed_posts(get_board().question)


render_page()
