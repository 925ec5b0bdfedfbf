"""The Results page: the evaluations in results/ and the loss curves, beside the paper's tables."""

from collections.abc import Sequence

import streamlit as st

from mswohhf.evaluation.metrics import METRIC_DECIMALS, format_metrics
from mswohhf.evaluation.result_tables import build_result_tables, select_last_methods
from mswohhf.evaluation.results import (
    RESULTS_DIRECTORY,
    Evaluation,
    load_bundled_evaluations,
    load_published_metrics,
)
from mswohhf.figures.markup import html_macros
from mswohhf.figures.results import calibration_figure, comparison_figure, curves_figure
from mswohhf.models.checkpoint import Checkpoint
from mswohhf.ui import layout
from mswohhf.ui.controls import render_chart

layout.render_page_header(
    "Results", "Our measurements, beside the figures that the paper published."
)


def render_table(rows: Sequence[dict[str, str]]) -> None:
    st.html(html_macros.render_table(rows))


def render_section(
    title: str, description: str, rows: Sequence[dict[str, str]] | None = None
) -> None:
    st.header(title, anchor=False, divider="gray")
    st.markdown(description)
    if rows:
        render_table(rows)


def build_all_metrics_rows(evaluations: Sequence[Evaluation]) -> list[dict[str, str]]:
    """Build a row for each published model and each of `evaluations`, grouped by test set."""
    rows = []
    for set_name, published in load_published_metrics().items():
        metrics_by_model = {f"{model} (published)": metrics for model, metrics in published.items()}
        metrics_by_model |= {
            f"Ours ({evaluation.checkpoint})": evaluation.metrics
            for evaluation in evaluations
            if evaluation.name == set_name
        }
        rows += [
            {"Set": set_name, "Model": model, **format_metrics(metrics)}
            for model, metrics in metrics_by_model.items()
        ]
    return rows


test_evaluations = load_bundled_evaluations("test")
method_evaluations = load_bundled_evaluations("ladder")
tables = build_result_tables(RESULTS_DIRECTORY)

render_section(
    "Table 1: recognition errors",
    "All of MOSI. The paper counts sentiment words with another lexicon.",
    tables["Table 1"],
)
render_section(
    "Table 2: against the paper",
    "MOSI's test split. The grey figures are **published ones**, from the paper's Table 2, and "
    "were not rerun. Those models use words, voice and face, and train on MOSI alone. Ours are "
    "scored from **words alone**. *Default* also learnt from MOSEI's text, SST, RAVDESS, FER+, "
    "CH-SIMS, MultiNLI and made-up sentences. "
    "*MOSI-only* is our design on the paper's data, and so the fair comparison. *Paper* is the "
    "paper's own design and data.",
)
metric = st.segmented_control("Metric", METRIC_DECIMALS, default="MAE", required=True, wrap=True)
render_chart(comparison_figure(test_evaluations, metric), "comparison")
with st.expander("All six metrics"):
    render_table(build_all_metrics_rows(test_evaluations))
with st.expander("95% intervals, by a bootstrap over speakers"):
    render_table(tables["Intervals"])
if "Seeds" in tables:
    with st.expander("Default, with other seeds of the last training stage"):
        render_table(tables["Seeds"])

render_section(
    "Table 3: modalities",
    "Networks trained on each subset, and scored on the clips of MOSI speakers whom they never "
    "met, over three seeds. An interval that spans zero shows no difference. The **published** "
    "figures are of the test split, so compare their order with ours, and not their size.",
    tables["Table 3"],
)
render_section("Table 4: modules", "Likewise, with a module taken out.", tables["Table 4"])
render_section(
    "Behaviour",
    "Made-up sentences that change one thing, against model-labelled expectations.",
    tables["Behaviour"],
)

render_section(
    "Corrections, step by step",
    "Each step adds one kind of evidence: context (*paper*), pronunciation (*sound-alike*), then "
    "the sound (*listening*). **First by the score**, which is what the paper measures: the MAE "
    "without correction, then each step's change to it, with its 95% interval. Lower is better. "
    "Each row is judged by models that never met its speaker. The last sets are text alone.",
    tables["MAE by step"],
)
st.markdown(
    "**Then by the words: fixes : breaks.** A *fix* restores a sentiment word that the recogniser "
    "replaced; a *break* changes a word that was right. The paper's method never rewrites a word. "
    "Its column is **our rule** of printing its best candidate, and no claim of the paper's."
)
render_table(tables["Fixes by step"])
with st.expander("The default in full, with negations and words changed"):
    render_table(tables["Corrections"])
st.markdown(
    "**Is the confidence honest?** On the dotted line, 80% sure is right 80% of the time. The bars "
    "are 95% intervals."
)
render_chart(calibration_figure(select_last_methods(method_evaluations)), "calibration")

render_section(
    "Tone of voice",
    "RAVDESS actors who were never trained on, saying the same words happily, and sadly, angrily "
    "or with disgust.",
    tables["Tone"],
)
render_section(
    "Does the fusion work?",
    "People who were never trained on: FER+'s faces over flat speech, actors' takes joined to "
    "emotional ones, and real MOSI clips. *Faithful* is how far the score moves without the most "
    "attended fifth of the frames, over how far without a random fifth.",
    tables["Attention"],
)
st.markdown("FBAFM's mean weight on two of its blocks:")
render_table(tables["Block weights"])

render_section(
    "Training",
    "The text encoder learns from MOSEI, and from misheard reviews; then the fusion network from "
    "MOSI, then both together. Last, the paper's MSWOM learns alone.",
)
render_chart(curves_figure(Checkpoint.open().loss_curves), "curves")
