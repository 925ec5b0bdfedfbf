// The front end of webcam.py. Its states are off, preview, recording and review.
export default function ({ parentElement: root, data, setTriggerValue }) {
  // Streamlit calls this again on every rerun, which must not interrupt a recording.
  if (root.unmount) return root.unmount;
  const video = root.querySelector("video");
  const status = root.querySelector("[role=status]");
  let stream, recorder, recording, timer, isBusy = false, isUnmounted = false;

  const setState = (state, message) => {
    for (const element of root.querySelectorAll("[data-states]"))
      element.hidden = !element.dataset.states.split(" ").includes(state);
    status.textContent = message;
  };
  const releaseCamera = () => {
    clearInterval(timer);
    stream?.getTracks().forEach((track) => track.stop());
  };

  // By the `name` of the button.
  const actions = {
    async startPreview() {
      if (!navigator.mediaDevices)
        return setState("off", "Browsers allow recording only on localhost or over HTTPS.");
      releaseCamera();
      try {
        stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640 }, audio: true });
      } catch (error) {
        const message = `The camera could not be opened (${error.name}). Allow it, or upload a clip.`;
        return setState("off", message);
      }
      if (isUnmounted) return releaseCamera();
      URL.revokeObjectURL(video.src);
      Object.assign(video, { srcObject: stream, muted: true, controls: false });
      video.play();
      setState("preview", `You can record up to ${data.maxSeconds} seconds.`);
    },
    startRecording() {
      if (recorder?.state === "recording") return;
      const chunks = [];
      const startTime = Date.now();
      recorder = new MediaRecorder(stream, { videoBitsPerSecond: 800_000 });
      recorder.ondataavailable = (event) => chunks.push(event.data);
      recorder.onstop = () => {
        releaseCamera();
        recording = new Blob(chunks, { type: (chunks[0]?.type ?? "").split(";")[0] });
        const src = URL.createObjectURL(recording);
        Object.assign(video, { srcObject: null, src, muted: false, controls: true });
        setState("review", "Play it back, then use it or take it again.");
      };
      recorder.start();
      setState("recording", "Recording…");
      timer = setInterval(() => {
        const elapsedSeconds = Math.round((Date.now() - startTime) / 1000);
        status.textContent = `Recording… ${elapsedSeconds} s`;
        if (elapsedSeconds >= data.maxSeconds) recorder.stop();
      }, 500);
    },
    stopRecording: () => recorder.stop(),
    submitRecording() {
      const reader = new FileReader();
      reader.onload = () => setTriggerValue("recording", reader.result);
      reader.readAsDataURL(recording);
      video.pause();
      setState("off", "The recording is analysed below.");
    },
  };

  // The next button appears at the position of the previous one, so a double click must count as one.
  for (const button of root.querySelectorAll("button"))
    button.onclick = async (event) => {
      if (event.detail > 1 || isBusy) return;
      isBusy = true;
      try {
        await actions[button.name]();
      } finally {
        isBusy = false;
      }
    };
  setState("off", "");
  return (root.unmount = () => {
    isUnmounted = true;
    releaseCamera();
  });
}
