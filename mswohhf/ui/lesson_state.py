"""A session's lesson set and its position in a lesson, which several pages read and change."""

from dataclasses import dataclass, field

from mswohhf.teaching.analysis_request import AnalysisRequest
from mswohhf.teaching.lesson_set import LessonSet
from mswohhf.ui.job_queue import JobKey
from mswohhf.ui.session_state import get_session_state

CUSTOM_LESSON_NAME = "Your set"
"""The name under which the Classroom page lists the session's lesson set."""


@dataclass
class LessonState:
    """The state of the Classroom and Lesson sets pages."""

    lesson_set: LessonSet = field(default_factory=LessonSet)
    lesson_name: str | None = None
    """None selects the first built-in lesson."""
    step_index: int = 0
    should_load_step_request: bool = False
    """Whether the Classroom page must replace the current request with that of the step."""
    recorded_request: AnalysisRequest | None = None
    """The user's latest clip, for the chapters that have no clip of their own."""
    revealed_cache_key: int | None = None
    """The `cache_key` of the request whose doubted word has been revealed."""
    stress_media_key: int | None = None
    """The `media_key` of the clip for which "Break it for me" overrides the step's view."""
    applied_stress_job_key: JobKey | None = None
    """The key of the degradation search whose best trial has been made the current request."""

    def go_to_step(self, lesson_name: str | None, step_index: int) -> None:
        """Select a step, and reset the state that belongs to the previous one."""
        self.lesson_name, self.step_index = lesson_name, step_index
        self.revealed_cache_key = self.stress_media_key = self.applied_stress_job_key = None


def get_lesson_state() -> LessonState:
    """Return the lesson state of the current session."""
    return get_session_state().get_feature_state(LessonState)
