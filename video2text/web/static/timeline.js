// The timeline of one item: a row, a marker and a subtitle cue for each segment, with its speech and on-screen text.

import { createButton, createElement, createMutedText, formatTimestamp, getElement } from "./dom.js";

const CUE_GAP_SECONDS = 0.002; // a browser can show two cues at the time at which one ends and the next starts

const track = getElement("player").addTextTrack("subtitles", "Captions", "en");
track.mode = "showing";

export class Timeline {
  #entries = new Map(); // by start time
  #currentEntry;
  #wholeFileLabel = createElement("span", {});
  #duration;
  #handlers;

  // `handlers` are `onSelect(segment, seconds)` and `onCorrect(segment)`. A null segment is the whole file.
  constructor(media, handlers) {
    this.#duration = media.duration;
    this.#handlers = handlers;
    for (const id of ["timeline", "bar"]) getElement(id).replaceChildren();
    for (const cue of [...track.cues]) track.removeCue(cue);
    if (!media.still)
      getElement("timeline").append(createElement("li", {}, this.#createRow(null, "All", this.#wholeFileLabel)));
  }

  findSegment(predicate) {
    return this.#entries
      .values()
      .map(({ segment }) => segment)
      .find(predicate);
  }

  setWholeFileCaption(caption) {
    this.#wholeFileLabel.textContent = caption;
  }

  // Add a segment, or update the one with the same start in place, which keeps the focus.
  setSegment(record) {
    if (!this.#entries.has(record.start)) this.#entries.set(record.start, this.#createEntry(record));
    const entry = this.#entries.get(record.start);
    const { segment, label, transcript } = entry;
    label.textContent = Object.assign(segment, record).caption;
    this.#updateCue(entry);
    transcript.replaceChildren(...this.#createTranscriptRows(segment));
  }

  highlightSegment(segment) {
    const entry = this.#entries.get(segment?.start);
    for (const element of this.#currentEntry?.elements ?? []) element.classList.remove("current");
    for (const element of entry?.elements ?? []) element.classList.add("current");
    this.#currentEntry = entry;
  }

  // Chromium does not redraw a displayed cue when its text changes, so the cue is replaced.
  #updateCue(entry) {
    const { start, end, caption } = entry.segment;
    const text = caption.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (entry.cue?.text === text) return;
    if (entry.cue) track.removeCue(entry.cue);
    entry.cue = new VTTCue(start, Math.max(start, end - CUE_GAP_SECONDS), text);
    track.addCue(entry.cue);
  }

  #createEntry(segment) {
    const { start, end } = segment;
    const label = createElement("span", {});
    const transcript = createElement("ul", { className: "plain" });
    const row = this.#createRow(segment, formatTimestamp(start), label);
    const marker = createElement("span", {});
    Object.assign(marker.style, {
      left: `${(100 * start) / this.#duration}%`,
      width: `${(100 * (end - start)) / this.#duration}%`,
    });
    getElement("timeline").append(createElement("li", {}, row, transcript));
    getElement("bar").append(marker);
    return { segment, label, transcript, elements: [row, marker] };
  }

  #createRow(segment, timeLabel, label) {
    const { onSelect, onCorrect } = this.#handlers;
    const ariaLabel = segment ? `Correct the caption at ${timeLabel}` : "Correct the caption of the whole video";
    return createElement(
      "div",
      { className: "row" },
      createButton({ onclick: () => onSelect(segment, segment?.start) }, createElement("time", {}, timeLabel), label),
      createButton({ className: "muted", ariaLabel, onclick: () => onCorrect(segment) }, "Correct"),
    );
  }

  #createTranscriptRows(segment) {
    const items = [
      ...(segment.text ?? []).map(({ start, text }) => ({ start, label: `On screen: ${text}` })),
      ...(segment.speech ?? []).map(({ start, text }) => ({ start, label: `“${text}”` })),
    ];
    return items
      .sort((first, second) => first.start - second.start)
      .map(({ start, label }) =>
        createElement(
          "li",
          {},
          createButton(
            { onclick: () => this.#handlers.onSelect(segment, start) },
            createElement("time", { className: "muted" }, formatTimestamp(start)),
            createMutedText(label),
          ),
        ),
      );
  }
}
