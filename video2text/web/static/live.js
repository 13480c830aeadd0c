// The Live view: captions of a camera or a playing file. At most one frame is in flight, so latency does not grow.
//
// A session is an AbortController. Aborting it releases whatever the session has acquired, or acquires later.

import { fetchJson, releaseMedia, uploadMedia } from "./api.js";
import { getElement, setText } from "./dom.js";
import { FrameSampler } from "./frame-sampler.js";
import { hideNotice, reportErrors } from "./notice.js";
import { loadVideo } from "./player.js";

const FRAME_INTERVAL_MS = 150;
const BLANK_CAPTION = "nothing to describe";
const IDLE_STATUS = "Start the camera or play a file, and its caption appears here.";

const video = getElement("live-player");
let session = new AbortController();

export const liveView = {
  render(_, signal) {
    stopSession();
    signal.addEventListener("abort", stopSession);
  },
  refresh() {},
};

const captionCamera = () =>
  runSession("Starting the camera…", async (signal) => {
    const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch(() => {
      throw new Error("There is no camera, it is in use, or the browser was not allowed to use it.");
    });
    releaseOnAbort(signal, () => stream.getTracks().forEach((track) => track.stop()));
    stream.getTracks()[0].addEventListener("ended", stopSession, { signal });
    video.srcObject = stream;
  });

export const captionFile = (file) =>
  runSession("Reading the file…", async (signal) => {
    const media = await uploadMedia(file, signal, (status) => setText("live-status", status));
    releaseOnAbort(signal, () => releaseMedia(media.id));
    if (media.still) throw new Error(`${file.name} is a still image. Open it under Describe.`);
    await loadVideo(video, media, signal, () => setText("live-status", "Preparing a preview…"));
  });

function stopSession() {
  session.abort();
  video.srcObject = null;
  video.hidden = getElement("stop").hidden = true;
  setText("live-caption", "");
  setText("live-status", IDLE_STATUS);
}

// If the session has already ended, release at once and throw.
function releaseOnAbort(signal, release) {
  if (signal.aborted) release();
  signal.throwIfAborted();
  signal.addEventListener("abort", release);
}

const runSession = reportErrors(async (status, attachSource) => {
  stopSession();
  hideNotice();
  const { signal } = (session = new AbortController());
  getElement("stop").hidden = false;
  setText("live-status", status);
  try {
    await attachSource(signal);
    video.hidden = false;
    await video.play();
    signal.throwIfAborted();
    setText("live-status", "");
    await streamCaptions(signal);
  } catch (error) {
    if (signal.aborted) return;
    stopSession();
    throw error;
  }
});

// A cut removes the caption, and discards the one that is being computed. A file's last frame keeps its caption.
async function streamCaptions(signal) {
  const sampler = new FrameSampler(video);
  let [cutCount, isBusy, failure] = [0, false, null];
  const captionFrame = async () => {
    const frameCutCount = cutCount;
    const { caption } = await fetchJson("caption?name=frame.jpg", {
      method: "POST",
      body: await sampler.encodeFrame(),
      signal,
    });
    if (frameCutCount === cutCount) setText("live-caption", caption === BLANK_CAPTION ? "" : caption);
  };
  while (!signal.aborted && !video.ended) {
    if (failure) throw failure;
    if (sampler.captureFrame()) {
      cutCount += 1;
      setText("live-caption", "");
    }
    if (!isBusy) {
      isBusy = true;
      captionFrame().then(
        () => {
          isBusy = false;
        },
        (error) => {
          failure = error;
        },
      );
    }
    await new Promise((resolve) => setTimeout(resolve, FRAME_INTERVAL_MS));
  }
}

getElement("camera").onclick = captionCamera;
getElement("stop").onclick = stopSession;
