"""Generic Streamlit controls, and the binding of widgets to values in the session state."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypedDict

import plotly.graph_objects as go
import streamlit as st

from mswohhf.figures import NothingToShow
from mswohhf.figures.markup import html_macros
from mswohhf.ui.session_state import get_session_state

CURRENT_PAGE_KEY = "current_page"
"""The key under which `st.session_state` identifies the page that is running."""


class WidgetBinding(TypedDict):
    """Keyword arguments for a Streamlit widget."""

    key: str
    on_change: Callable[[], None]


def bind_widget(key: str, value: object, on_change: Callable[[Any], None]) -> WidgetBinding:
    """Bind the widget `key` to a value that is stored elsewhere.

    Args:
        value: The value to display.
        on_change: Receives the new value when the user changes it, and must store it.
    """
    pages_by_key = st.session_state.setdefault("pages_by_widget_key", {})
    page = st.session_state.get(CURRENT_PAGE_KEY)
    # Assigning an unchanged value would erase the text that the user is typing.
    if (
        key not in st.session_state
        or st.session_state[key] != value
        or pages_by_key.get(key) != page
    ):
        st.session_state[key], pages_by_key[key] = value, page
    return {"key": key, "on_change": lambda: on_change(st.session_state[key])}


def persist_widget(
    key: str, default: object = None, allowed_values: Collection[object] | None = None
) -> WidgetBinding:
    """Bind the widget `key` to `page_state`, so that its value survives navigation and a reload.

    Args:
        allowed_values: If given, any other stored value is replaced by `default`, or is left out
            if it is an element of a list.
    """
    page_state = get_session_state().page_state
    value = page_state.get(key, default)
    if allowed_values is not None:
        if isinstance(value, list):
            value = [element for element in value if element in allowed_values]
        elif value not in allowed_values:
            value = default
    return bind_widget(key, value, lambda new_value: page_state.update({key: new_value}))


def render_choice[Option](
    label: str,
    options: Sequence[Option],
    key: str,
    default: Option | None = None,
    **widget_options: Any,
) -> Option:
    """Render a persistent segmented control that always has a selection, and return that.

    Args:
        default: None selects the first option.
        widget_options: Passed to `st.segmented_control`.
    """
    binding = persist_widget(key, options[0] if default is None else default, options)
    arguments: dict[str, Any] = {**binding, **widget_options}
    return st.segmented_control(label, options, required=True, wrap=True, **arguments)


def render_menu(
    label: str, key: str, render_content: Callable[[], object], **popover_options: Any
) -> None:
    """Render a popover whose content exists only while it is open.

    The widgets of a closed popover would miss updates, and later report stale values as changes.
    """
    if (popover := st.popover(label, key=key, on_change="rerun", **popover_options)).open:
        with popover:
            render_content()


def render_note(text: str, css_class: str = "note") -> None:
    """Render plain text. `st.info` would interpret Markdown in a file name or a transcript."""
    st.html(html_macros.render_paragraph(text, css_class))


def render_explanation(text: str) -> None:
    """Render plain text in a font that is large enough for a projector."""
    render_note(text, "explanation")


def render_chart(figure: go.Figure, key: str, **chart_options: Any) -> None:
    """Render a figure without Plotly's toolbar. `chart_options` go to `st.plotly_chart`."""
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **chart_options)


def render_chart_or_reason(build_figure: Callable[[], go.Figure], key: str) -> None:
    """Render a figure, or the reason why there is none if `build_figure` raises `NothingToShow`."""
    try:
        render_chart(build_figure(), key)
    except NothingToShow as reason:
        render_note(str(reason))


def render_download_button(
    label: str, build_content: Callable[[], bytes | str], file_name: str, **button_options: Any
) -> None:
    """Render a download button. A click calls `build_content` outside the page, with no rerun."""
    st.download_button(
        label,
        build_content,
        file_name,
        icon=":material/download:",
        on_click="ignore",
        **button_options,
    )
