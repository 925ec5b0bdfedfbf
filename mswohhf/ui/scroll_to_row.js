// Scrolls to the row that the user opened on another page, once for each `SCROLL_REQUEST_ID`.
// The figures above the row render later and move it down, so the scroll is repeated until the
// user interacts with the page.
const SCROLL_DELAYS_MS = [100, 500, 1200, 2000];

if (window.lastScrollRequestId !== SCROLL_REQUEST_ID) {
  window.lastScrollRequestId = SCROLL_REQUEST_ID;
  const scrollToRow = () => document.querySelector(".st-key-opened_row")?.scrollIntoView({ block: "center" });
  const timers = SCROLL_DELAYS_MS.map((delay) => setTimeout(scrollToRow, delay));
  for (const eventType of ["pointerdown", "wheel", "keydown"])
    addEventListener(eventType, () => timers.forEach(clearTimeout), { once: true, capture: true });
}
