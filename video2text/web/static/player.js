// Load a media entry into a video element.

import { checkMedia, fetchResponse } from "./api.js";

// Use the file itself if the browser can play it, and otherwise the server's H.264 preview. `signal` unloads it.
export async function loadVideo(video, media, signal, onPreview) {
  signal.throwIfAborted();
  signal.addEventListener("abort", () => {
    video.removeAttribute("src");
    video.load();
  });
  if (media.native && (await loadSource(video, `/api/media/${media.id}/file`, signal, media.audio))) return;
  if (media.audio) await throwPlaybackError(media, signal);
  onPreview();
  // A video element does not expose the server's error message.
  await fetchResponse(`media/${media.id}/preview`, { signal, headers: { Range: "bytes=0-0" } });
  if (!(await loadSource(video, `/api/media/${media.id}/preview`, signal))) await throwPlaybackError(media, signal);
}

// Blame the browser only if the server is running and can read the file.
export async function throwPlaybackError(media, signal) {
  await checkMedia(media.id, signal);
  throw new Error("This browser cannot display the file.");
}

function loadSource(video, url, signal, isAudio = false) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    video.addEventListener("loadedmetadata", () => resolve(isAudio || video.videoWidth > 0), { signal });
    video.addEventListener("error", () => resolve(false), { signal });
    signal.addEventListener("abort", () => reject(signal.reason));
    video.src = url;
  });
}
