"""Controls that set the audio degradation of the current request."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from mswohhf.media.degradation import Degradation
from mswohhf.ui.controls import bind_widget
from mswohhf.ui.session_state import get_session_state

# Each is ordered from mild to severe.
_BABBLE_SNRS_DB = (20, 15, 10, 5, 0, -5)
_NOISE_SNRS_DB = (*_BABBLE_SNRS_DB, -10, -20, -30)
_REVERB_SECONDS = (0.3, 0.6, 1, 2)
_LOW_PASS_CUTOFFS_HZ = (3000, 1600, 900, 400)


def render_degradation_controls() -> None:
    """Render sliders for noise, babble, reverberation and low-pass, and a telephone toggle."""
    degradation = _get_degradation()
    _render_level_slider(
        "Noise (signal-to-noise ratio)",
        "snr_db",
        degradation.snr_db,
        _NOISE_SNRS_DB,
        "dB",
        lambda level: _set_degradation(replace(_get_degradation(), snr_db=level)),
    )
    _render_level_slider(
        "Babble",
        "babble_db",
        degradation.babble_db,
        _BABBLE_SNRS_DB,
        "dB",
        lambda level: _set_degradation(replace(_get_degradation(), babble_db=level)),
    )
    _render_level_slider(
        "Echo",
        "reverb_seconds",
        degradation.reverb_seconds or None,
        _REVERB_SECONDS,
        "s",
        lambda level: _set_degradation(replace(_get_degradation(), reverb_seconds=level or 0.0)),
    )
    _render_level_slider(
        "Muffling",
        "muffle_hz",
        degradation.muffle_hz,
        _LOW_PASS_CUTOFFS_HZ,
        "Hz",
        lambda level: _set_degradation(replace(_get_degradation(), muffle_hz=level)),
    )

    def set_telephone(is_enabled: bool) -> None:
        _set_degradation(replace(_get_degradation(), telephone=is_enabled))

    st.toggle("Telephone", **bind_widget("telephone", degradation.telephone, set_telephone))


def _get_degradation() -> Degradation:
    return get_session_state().request.degradation


def _set_degradation(degradation: Degradation) -> None:
    get_session_state().set_degradation(degradation)


def _render_level_slider(
    label: str,
    key: str,
    current_level: float | None,
    preset_levels: Sequence[float],
    unit: str,
    on_change: Callable[[float | None], None],
) -> None:
    """Render a slider over `preset_levels`, on which None disables the degradation.

    `current_level` is added to the presets, because the degradation search uses other levels.
    """
    levels = {*preset_levels} if current_level is None else {*preset_levels, current_level}
    is_descending = preset_levels[0] > preset_levels[-1]

    def format_level(level: float | None) -> str:
        return "None" if level is None else f"{level:g} {unit}"

    levels_by_label = {
        format_level(level): level for level in (None, *sorted(levels, reverse=is_descending))
    }
    binding = bind_widget(
        key, format_level(current_level), lambda option: on_change(levels_by_label[option])
    )
    st.select_slider(label, levels_by_label, **binding)
