// The front end of microphone.py. It streams 16-bit PCM to the server, and retransmits every
// sample that the server has not acknowledged.
const WORKLET_SOURCE = `registerProcessor("pcm-capture", class extends AudioWorkletProcessor {
  process([[samples]]) {
    const toInt16 = (sample) => 32767 * Math.max(-1, Math.min(1, sample));
    if (samples) this.port.postMessage(Int16Array.from(samples, toInt16));
    return true;
  }
})`;
const SEND_INTERVAL_MS = 150;
const ACKNOWLEDGMENT_TIMEOUT_MS = 2500;
const BYTES_PER_SAMPLE = 2;
const START_LABEL = "Start listening";
const LISTENING_MESSAGE = "● Listening";

export default function ({ parentElement: root, data, setTriggerValue }) {
  // Streamlit calls this function on every rerun. The state is kept on `root`, so that a recording
  // continues across reruns.
  root.acknowledgment = data;
  if (root.dispose) return root.dispose;
  const button = root.querySelector("button");
  const status = root.querySelector("[role=status]");
  let stream, audioContext, sendTimer, state;
  let isDisposed = false;

  // The states are "idle", "starting", "recording" and "stopping".
  function setState(nextState, buttonLabel, message = "") {
    state = nextState;
    button.textContent = buttonLabel;
    button.disabled = state === "starting" || state === "stopping";
    status.textContent = message;
  }

  function releaseMicrophone() {
    stream?.getTracks().forEach((track) => track.stop());
    if (audioContext && audioContext.state !== "closed") audioContext.close();
  }

  function stopRecording() {
    releaseMicrophone();
    setState("stopping", "Stop", "Finishing…");
  }

  async function startRecording() {
    if (!navigator.mediaDevices)
      return setState("idle", START_LABEL, "Browsers allow recording only on localhost or over HTTPS.");
    setState("starting", START_LABEL);
    try {
      // The browser's speech enhancement would alter the prosody, which is an input to the score.
      const audio = { echoCancellation: false, noiseSuppression: false };
      stream = await navigator.mediaDevices.getUserMedia({ audio });
      audioContext = new AudioContext();
      const workletBlob = new Blob([WORKLET_SOURCE], { type: "text/javascript" });
      await audioContext.audioWorklet.addModule(URL.createObjectURL(workletBlob));
    } catch (error) {
      releaseMicrophone();
      return setState("idle", START_LABEL, `The microphone could not be opened (${error.name}).`);
    }
    if (isDisposed) return releaseMicrophone();
    startStreaming();
    stream.getTracks()[0].onended = stopRecording;
    setState("recording", "Stop", LISTENING_MESSAGE);
  }

  function startStreaming() {
    const recordingId = `${Date.now()}`;
    const { sampleRate } = audioContext;
    // The unacknowledged blocks, of which the first begins at `startSample`.
    const blocks = [];
    let startSample = 0;
    let sentSampleCount = 0;
    let sendTime = 0;

    const captureNode = new AudioWorkletNode(audioContext, "pcm-capture", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    captureNode.port.onmessage = (event) => blocks.push(event.data);
    audioContext.createMediaStreamSource(stream).connect(captureNode);
    audioContext.resume();

    sendTimer = setInterval(() => {
      if (state === "recording")
        status.textContent =
          audioContext.state === "running" ? LISTENING_MESSAGE : "The browser has not started its sound yet.";
      const { acknowledgment } = root;
      const acknowledgedCount = acknowledgment.recordingId === recordingId ? acknowledgment.sampleCount : 0;
      while (blocks.length && startSample + blocks[0].length <= acknowledgedCount)
        startSample += blocks.shift().length;
      if (acknowledgedCount < sentSampleCount && Date.now() - sendTime < ACKNOWLEDGMENT_TIMEOUT_MS) return;

      const pcm = blocks.map((block) => String.fromCharCode(...new Uint8Array(block.buffer))).join("");
      const isLast = state === "stopping";
      // The last chunk is never acknowledged. It is resent after each timeout until the page changes.
      sentSampleCount = isLast ? Infinity : startSample + pcm.length / BYTES_PER_SAMPLE;
      sendTime = Date.now();
      setTriggerValue("chunk", { recordingId, sampleRate, startSample, pcm: btoa(pcm), isLast });
    }, SEND_INTERVAL_MS);
  }

  button.onclick = (event) => {
    if (event.detail > 1) return; // The second click of a double click.
    if (state === "recording") stopRecording();
    else startRecording();
  };
  setState("idle", START_LABEL);
  root.dispose = () => {
    isDisposed = true;
    clearInterval(sendTimer);
    releaseMicrophone();
  };
  return root.dispose;
}
