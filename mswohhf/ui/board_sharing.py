"""The class server's shared `Board`, and the controls that post to it from a lesson."""

from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from mswohhf.core.analysis import Analysis, SegmentAnalysis, format_signed
from mswohhf.core.config import RuntimeConfig
from mswohhf.core.doubt import Doubt
from mswohhf.core.errors import InputError
from mswohhf.runtime.lazy import Lazy
from mswohhf.teaching.board import (
    Board,
    Guess,
    Question,
    SharedResult,
    generate_and_print_teacher_key,
)
from mswohhf.teaching.explanations import explain_word_outcome
from mswohhf.teaching.outcomes import compute_word_outcomes
from mswohhf.ui.controls import render_note
from mswohhf.ui.session_state import get_session_state
from mswohhf.ui.widgets import get_recognizer_title

get_board = Lazy(
    lambda: Board(RuntimeConfig.from_environment().teacher_key or generate_and_print_teacher_key())
)
"""Return the board that all sessions of this process share."""


@dataclass
class BoardState:
    """A session's credentials and posts. The board itself does not record who posted what."""

    entered_key: str | None = field(default=None, repr=False)
    """The teacher key that the user entered, which may be wrong."""
    post_ids: list[str] = field(default_factory=list)


def get_board_state() -> BoardState:
    """Return the board state of the current session."""
    return get_session_state().get_feature_state(BoardState)


def get_teacher_key() -> str | None:
    """Return the teacher key if this session has entered it on a class server, or else None."""
    key = get_board_state().entered_key
    is_teacher = RuntimeConfig.from_environment().class_mode and get_board().is_teacher_key(key)
    return key if is_teacher else None


def build_doubt_question(segment: SegmentAnalysis, doubt: Doubt) -> Question:
    """Build a question that asks for the word spoken at `doubt`, and for the sentiment."""
    doubted_text = segment.get_doubted_text(doubt)
    return Question(segment.text, doubted_text, doubt.candidates[0].text, segment.score)


def build_sentiment_question(analysis: Analysis) -> Question:
    """Build a question that asks only for the sentiment, for an analysis without doubts."""
    return Question(analysis.transcript, "", "", analysis.score)


def render_ask_class_button(question: Question) -> None:
    """Render a button that puts `question` on the board, if this session is the teacher's."""
    if teacher_key := get_teacher_key():
        is_on_board = get_board().question == question
        st.button(
            "On the board" if is_on_board else "Ask the class",
            disabled=is_on_board,
            on_click=partial(get_board().set_question, teacher_key, question),
            help="It shows the words as heard.",
        )


def render_share_result_button(analysis: Analysis) -> None:
    """Render a popover that posts the outcome of one sentiment word of `analysis` to the board.

    Nothing is rendered outside class mode, or if the reference has no sentiment word.
    """
    session = get_session_state()
    request = session.request
    # Typed or edited words would be attributed to the recognizer.
    is_recognizer_output = (
        request.text is None
        and analysis.edited_transcript is None
        and not session.edit_state.revision.decisions
    )
    if not (RuntimeConfig.from_environment().class_mode and is_recognizer_output):
        return
    if not (word_outcomes := compute_word_outcomes(analysis, request.reference or "")):
        return
    result = SharedResult(
        word_outcome=word_outcomes[0],
        recognizer=get_recognizer_title(request.asr),
        degradation=str(request.degradation),
        uncorrected_score=round(analysis.uncorrected_score, 1),
        score=round(analysis.score, 1),
    )
    with st.popover("Add to the board"):
        render_note(
            "Only this is shared, with no name and no sound: "
            f"{explain_word_outcome(result.word_outcome)} "
            f"{result.recognizer}, {result.degradation}, "
            f"{format_signed(result.uncorrected_score)} to {format_signed(result.score)}."
        )
        if st.button("Share it", type="primary"):
            post_to_board(result)


def post_to_board(content: Guess | SharedResult) -> None:
    """Add a hidden post for this session, and render a confirmation or the error."""
    try:
        get_board().add_post(content, get_board_state().post_ids)
    except InputError as error:
        render_note(str(error), "error-message")
    else:
        render_note("Added. It is shown when the teacher reveals it.")
