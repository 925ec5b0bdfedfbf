"""The search space of audio degradations, and the order in which a stress test explores it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mswohhf.core.segment import Span
from mswohhf.media.degradation import Degradation
from mswohhf.teaching.outcomes import Outcome

SEVERITY_STEP_COUNT = 8
_DROPOUT_SECONDS = (0.06, 0.09, 0.12, 0.15, 0.18, 0.22, 0.26, 0.32)
# A word's timestamp is that of its first CTC token, which lags the acoustic onset.
_ONSET_LAG_SECONDS = 0.08
# (SNR in dB, Opus bit rate in kbit/s)
_TELEPHONE_SETTINGS = (
    (None, None), (None, 12), (None, 8), (None, 6), (18, 6), (12, 6), (8, 6), (4, 6),
)  # fmt: skip
# (RT60 in seconds, reverberant-to-direct energy ratio)
_REVERB_SETTINGS = (
    (0.3, 0.5), (0.5, 0.7), (0.6, 1), (0.8, 1.5), (1, 2), (1.2, 3), (1.5, 4), (2, 6),
)  # fmt: skip
_WHOLE_CLIP_DEGRADATIONS = {
    "noise": [Degradation(snr_db=db) for db in (24, 18, 14, 10, 7, 4, 1, -2)],
    "babble": [Degradation(babble_db=db) for db in (24, 18, 14, 11, 8, 5, 2, -1)],
    "telephone": [
        Degradation(snr_db=db, telephone=True, opus_kbps=kbps) for db, kbps in _TELEPHONE_SETTINGS
    ],
    "echo": [
        Degradation(reverb_seconds=rt60, reverb_share=energy_ratio)
        for rt60, energy_ratio in _REVERB_SETTINGS
    ],
    "muffling": [Degradation(muffle_hz=hz) for hz in (3000, 2200, 1600, 1200, 900, 700, 550, 400)],
}
DEGRADATION_KINDS = (*_WHOLE_CLIP_DEGRADATIONS, "dropout")

MAX_TRIAL_COUNT = 24
_INITIAL_STEPS: dict[Outcome, int] = {"heard right": 4, "repaired": 1}
"""The first severity to try, by the outcome of the clean clip."""
_INITIAL_STEP_IF_MISRECOGNIZED = 2
_STEP_INCREMENT = 2

SearchPoint = tuple[str, int]
"""A degradation kind and a severity step."""


def build_degradation(kind: str, step: int, word_span: Span) -> Degradation:
    """Build the degradation of one kind at one severity.

    Args:
        kind: One of `DEGRADATION_KINDS`.
        step: Severity, from 1 (mildest) to `SEVERITY_STEP_COUNT`.
        word_span: Start and end of the target word in seconds. A dropout covers its onset.
    """
    if kind != "dropout":
        return _WHOLE_CLIP_DEGRADATIONS[kind][step - 1]
    word_start, _ = word_span
    start = max(0.0, word_start - _ONSET_LAG_SECONDS)
    return Degradation(dropout=(round(start, 2), round(start + _DROPOUT_SECONDS[step - 1], 2)))


class _Budget(NamedTuple):
    """The total duration of audio that a search may analyze, with bounds on the trial count."""

    audio_seconds: int
    min_trials: int
    max_trials: int

    def get_trial_limit(self, clip_seconds: float) -> int:
        return min(max(round(self.audio_seconds / clip_seconds), self.min_trials), self.max_trials)


_BUDGET_AFTER_REPAIR = _Budget(audio_seconds=32, min_trials=6, max_trials=14)
_BUDGET_WITHOUT_REPAIR = _Budget(audio_seconds=48, min_trials=12, max_trials=MAX_TRIAL_COUNT)


class _Priority(NamedTuple):
    """The sort key of an untried search point. The lowest is tried first."""

    has_pending_trial: bool
    trial_count_with_penalties: int
    distance_from_target_step: float


def plan_search_points(
    outcomes: dict[SearchPoint, Outcome | None], clean_outcome: Outcome, clip_seconds: float
) -> Iterator[SearchPoint]:
    """Yield each degradation kind once, then the most promising points until the budget is spent.

    Args:
        outcomes: State shared with the caller. Each yielded point is added with the value None,
            which marks it as pending. The caller stores the outcome when the trial finishes.
        clean_outcome: The outcome without degradation.
        clip_seconds: Duration of the clip, which determines the number of trials.
    """
    initial_step = _INITIAL_STEPS.get(clean_outcome, _INITIAL_STEP_IF_MISRECOGNIZED)
    for kind in DEGRADATION_KINDS:
        outcomes[kind, initial_step] = None
        yield kind, initial_step
    while True:
        repaired_steps = [step for (_, step), outcome in outcomes.items() if outcome == "repaired"]
        best_step = (
            0
            if clean_outcome == "repaired"
            else min(repaired_steps, default=SEVERITY_STEP_COUNT + 1)
        )
        priorities = {
            (kind, step): priority
            for kind in DEGRADATION_KINDS
            for step, priority in _rank_untried_steps(outcomes, kind, best_step)
        }
        budget = _BUDGET_AFTER_REPAIR if repaired_steps else _BUDGET_WITHOUT_REPAIR
        if not priorities or len(outcomes) >= budget.get_trial_limit(clip_seconds):
            return
        next_point = min(priorities, key=priorities.__getitem__)
        outcomes[next_point] = None
        yield next_point


def _rank_untried_steps(
    outcomes: Mapping[SearchPoint, Outcome | None], kind: str, best_step: int
) -> Iterator[tuple[int, _Priority]]:
    """Yield the untried steps of `kind` that are milder than `best_step`, with their priorities.

    A repair is most likely just past the step at which the word is first misrecognized, so the
    search bisects toward that boundary.

    Args:
        outcomes: The outcome of each point so far, or None if its trial is pending.
        kind: The degradation kind to rank.
        best_step: The mildest step of any kind with a repair, or one past the last step.
    """
    outcomes_by_step = {
        step: outcome for (tried_kind, step), outcome in outcomes.items() if tried_kind == kind
    }
    first_error_step = min(
        (
            step
            for step, outcome in outcomes_by_step.items()
            if outcome not in (None, "heard right")
        ),
        default=None,
    )
    last_correct_step = max(
        (
            step
            for step, outcome in outcomes_by_step.items()
            if outcome == "heard right" and (first_error_step is None or step < first_error_step)
        ),
        default=0,
    )
    target_step: float
    if first_error_step is None:
        target_step = min(max(outcomes_by_step) + _STEP_INCREMENT, SEVERITY_STEP_COUNT)
    else:
        target_step = (last_correct_step + first_error_step) / 2
    if best_step <= SEVERITY_STEP_COUNT:
        target_step = min(target_step, (last_correct_step + best_step) / 2)

    has_pending_trial = None in outcomes_by_step.values()
    for step in range(last_correct_step + 1, min(best_step, SEVERITY_STEP_COUNT + 1)):
        if step in outcomes_by_step:
            continue
        if first_error_step is None:
            penalty = 1
        elif step > first_error_step:
            penalty = 2
        else:
            penalty = 0
        distance = abs(step - target_step)
        yield step, _Priority(has_pending_trial, len(outcomes_by_step) + penalty, distance)
