// Playback for moments.html. Selecting a word highlights the audio spans and video frames that it
// attends to, and plays those spans. Times are seconds into the clip, except `audio.currentTime`,
// which is relative to the start of the segment.
function initializeMoments(figure) {
  // Played before and after each span, because a span of 0.1 s alone is only audible as a click.
  const PADDING_SECONDS = 0.1;
  const startSeconds = Number(figure.dataset.start);
  const durationSeconds = Number(figure.dataset.end) - startSeconds;
  const audio = figure.querySelector("audio");
  const statusElement = figure.querySelector("[role=status]");
  const defaultStatus = statusElement.textContent;
  let selectedWordIndex = null;
  let pendingSpans = [];
  let animationFrameId = 0;

  const queryAll = (selector) => figure.querySelectorAll(selector);
  const formatPercentage = (seconds) => `${(100 * seconds) / durationSeconds}%`;

  // Moves the cursor. At the end of a span, seeks to the next one, or pauses after the last.
  function updatePlayback() {
    figure.style.setProperty("--cursor-position", formatPercentage(audio.currentTime));
    figure.style.setProperty("--cursor-display", "block");
    const clipSeconds = audio.currentTime + startSeconds;
    if (pendingSpans.length && clipSeconds >= pendingSpans[0][1] + PADDING_SECONDS) {
      pendingSpans.shift();
      if (pendingSpans.length) {
        const nextStart = pendingSpans[0][0] - startSeconds - PADDING_SECONDS;
        audio.currentTime = Math.max(audio.currentTime, nextStart);
      } else {
        audio.pause();
      }
    }
    cancelAnimationFrame(animationFrameId);
    if (!audio.paused) animationFrameId = requestAnimationFrame(updatePlayback);
  }

  // Plays only `spans`, or to the end of the segment if there are none.
  function playFrom(clipSeconds, spans = []) {
    if (!audio) return;
    pendingSpans = spans;
    audio.currentTime = Math.max(0, clipSeconds - startSeconds);
    audio.play().catch(() => {}); // Rejects if pause() is called before playback starts.
  }

  function highlightSpans(spans) {
    for (const mark of queryAll("mark")) mark.remove();
    const tracks = queryAll(".words .track, .waveform .track, .row:has([aria-pressed=true]) .track");
    for (const track of tracks) {
      for (const [start, end] of spans) {
        const mark = track.appendChild(document.createElement("mark"));
        mark.style.left = formatPercentage(start - startSeconds);
        mark.style.width = formatPercentage(end - start);
      }
    }
  }

  function toggleWord(wordIndex) {
    selectedWordIndex = wordIndex === selectedWordIndex ? null : wordIndex;
    const wordButton = figure.querySelector(`[data-attention-targets][data-word="${selectedWordIndex}"]`);
    const targets = wordButton ? JSON.parse(wordButton.dataset.attentionTargets) : {};
    const { spans = [], videoFrames = [], wordSpan } = targets;
    statusElement.textContent = wordButton ? wordButton.dataset.caption : defaultStatus;
    for (const button of queryAll("[data-word]")) {
      button.setAttribute("aria-pressed", button.dataset.word === selectedWordIndex);
    }
    for (const [frameIndex, thumbnail] of queryAll(".faces img").entries()) {
      thumbnail.classList.toggle("highlighted", videoFrames.includes(frameIndex));
    }
    highlightSpans(spans);
    // A word with uniform attention has no attended spans, so its own span is played.
    const playbackSpans = !spans.length && wordSpan ? [wordSpan] : spans;
    if (playbackSpans.length) playFrom(playbackSpans[0][0] - PADDING_SECONDS, playbackSpans);
    else audio?.pause();
  }

  figure.onclick = (event) => {
    const wordButton = event.target.closest("[data-word]");
    if (wordButton) return toggleWord(wordButton.dataset.word);
    const trackBounds = event.target.closest(".track")?.getBoundingClientRect();
    if (!trackBounds) return;
    const widthFraction = (event.clientX - trackBounds.left) / trackBounds.width;
    playFrom(startSeconds + durationSeconds * widthFraction);
  };
  if (audio) {
    audio.onplay = audio.onseeked = audio.ontimeupdate = updatePlayback;
    audio.onpause = () => {
      if (audio.paused) pendingSpans = [];
    };
  }
}
