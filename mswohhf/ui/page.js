// Runs on every page. layout.py declares `COOKIE_NAME` and `SESSION_TOKEN` before it.
// The reload cookie exists only from when a page closes until the next one opens.
window.sessionToken = SESSION_TOKEN;
document.cookie = `${COOKIE_NAME}=; max-age=0; path=/`;
if (!window.hasPageListeners) {
  window.hasPageListeners = true;
  addEventListener("pagehide", () => {
    document.cookie = `${COOKIE_NAME}=${window.sessionToken}; max-age=30; path=/; samesite=strict`;
  });
  // Plotly treats every touch as a drag, which stops the page from scrolling. Without the touch
  // events, it still receives the mouse events that a tap generates.
  const hideFromPlotly = (event) => {
    if (event.target.closest?.(".js-plotly-plot")) event.stopPropagation();
  };
  for (const eventType of ["touchstart", "touchmove", "touchend"])
    addEventListener(eventType, hideFromPlotly, { capture: true });
}
