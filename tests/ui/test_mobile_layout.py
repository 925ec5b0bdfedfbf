"""The pages at a phone's width, with touch input, in Chromium."""

import pytest
from browser import click_text
from playwright.sync_api import expect

# It skips slanted labels, whose bounding boxes overlap even where their glyphs do not.
FIND_OVERLAPPING_LABELS = """() =>
[...document.querySelectorAll(".js-plotly-plot")].flatMap((plot) => {
  const isSlanted = (label) => /rotate\\(-?[1-8]/.test(label.getAttribute("transform") ?? "");
  const labels = [...plot.querySelectorAll("text")]
    .filter((label) => label.textContent.trim() && !isSlanted(label));
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const getOverlap = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  return boxes.flatMap((a, i) => boxes.slice(0, i).flatMap((b, j) =>
    getOverlap(a, b, "left", "right") > 2 && getOverlap(a, b, "top", "bottom") > 6
      ? [`${labels[i].textContent} on ${labels[j].textContent}`] : []));
})"""


def swipe_down(devtools):
    for phase, y in (("Start", 400), ("Move", 430), ("Move", 470), ("Move", 500), ("End", None)):
        points = [] if y is None else [{"x": 220, "y": y}]
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{phase}", "touchPoints": points})


@pytest.mark.parametrize("path", ["", "classroom", "sets", "inside", "errors", "results"])
def test_a_page_fits_the_width_has_no_overlapping_labels_and_scrolls_by_swipe(
    app_url, open_page, path
):
    page = open_page(
        f"{app_url}/{path}", width=390, height=800, color_scheme="dark", has_touch=True
    )
    main, plots = page.get_by_test_id("stMain"), page.locator(".js-plotly-plot")
    if path == "inside":
        click_text(page, "Measure the effect of each word")
    if path in ("inside", "errors", "results"):
        expect(plots.last.locator("text").first).to_be_attached()

    assert main.evaluate("main => main.scrollWidth <= main.clientWidth")
    assert page.evaluate(FIND_OVERLAPPING_LABELS) == []
    devtools = page.context.new_cdp_session(page)
    for plot in plots.all()[:2]:
        plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
        initial_scroll_top = main.evaluate("main => main.scrollTop")
        swipe_down(devtools)
        page.wait_for_function(
            "([main, initialScrollTop]) => main.scrollTop < initialScrollTop - 40",
            arg=[main.element_handle(), initial_scroll_top],
            timeout=5000,
        )
