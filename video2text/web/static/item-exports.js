// The download links of one item.

import { appendQuery, checkMedia } from "./api.js";
import { createElement } from "./dom.js";
import { reportErrors } from "./notice.js";

// `shot` is the open segment, or null.
export function createExportLinks(media, shot) {
  const hasSpeech = media.transcribed.includes("speech");
  const exports = [
    ["Subtitles (VTT)", "subtitles.vtt", !media.still],
    ["Subtitles (SRT)", "subtitles.srt", !media.still],
    ["Speech only (SRT)", "subtitles.srt?subtitles=speech", hasSpeech],
    ["Descriptions only (SRT)", "subtitles.srt?subtitles=descriptions", hasSpeech],
    ["Chapters", "export/chapters", !media.still],
    ["Summary", "export/summary", !media.still],
    ["Text", "export/txt", true],
    ["CSV", "export/csv", true],
    ["JSON", "export/json", true],
    ["XMP sidecar", "export/xmp", true],
    ["This shot as a clip", appendQuery("cut", { start: shot?.start, end: shot?.end }), shot],
  ];
  const onclick = reportErrors(() => checkMedia(media.id)); // a failed download does not give its cause
  return exports
    .filter(([, , isAvailable]) => isAvailable)
    .map(([label, route]) =>
      createElement(
        "a",
        { className: "button", href: `/api/media/${media.id}/${route}`, download: "", onclick },
        label,
      ),
    );
}
