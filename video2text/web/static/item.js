// The view of one file, `#item?media=ID`, or of one of its shots, with `&start=SECONDS&end=SECONDS`.

import { fetchJson, fetchJsonLines, postJson } from "./api.js";
import { createElement, formatConfidence, formatTimeRange, getElement, joinDetails, setText } from "./dom.js";
import { editCorrection } from "./editor.js";
import { createExportLinks } from "./item-exports.js";
import { isAbortError, reportErrors, showNotice } from "./notice.js";
import { loadVideo, throwPlaybackError } from "./player.js";
import { restoreUpload } from "./queue.js";
import { createUrl, replaceUrl } from "./router.js";
import { Timeline } from "./timeline.js";

const SEEK_OFFSET_SECONDS = 0.02; // a seek to the exact start can show the previous shot's last frame
const TIME_TOLERANCE_SECONDS = 0.002;
const TRANSCRIPTIONS = {
  speech: { key: "speech", emptyMessage: "No speech was found." },
  ocr: { key: "text", emptyMessage: "No on-screen text was found." },
};

const player = getElement("player");
let currentItem;

export const itemView = {
  async render({ media: mediaId = "", start, end, time }, signal) {
    const media = await fetchJson(`media/${encodeURIComponent(mediaId)}`, { signal }).catch(async (error) => {
      const restoredId = error.status === 404 && (await restoreUpload(mediaId, signal));
      if (!restoredId) throw error;
      replaceUrl(createUrl("item", { media: restoredId, start, end }));
      return fetchJson(`media/${restoredId}`, { signal });
    });
    currentItem = new Item(media, signal);
    await currentItem.open(Number(start), Number(end), Number(time ?? start));
  },
  focus: () => getElement("caption").focus({ preventScroll: true }),
  refresh: () => currentItem.reload(),
};

// All state of one open file. Its requests and listeners end with `signal`.
class Item {
  #media;
  #signal;
  #timeline;
  #shot = null; // the segment in the heading, or null for the whole file
  #loading;
  #seekTime; // the position that was last requested, which is applied again when the player has loaded

  constructor(media, signal) {
    this.#media = media;
    this.#signal = signal;
    this.#timeline = new Timeline(media, {
      onSelect: (segment, seconds) => this.#selectShot(segment, seconds),
      onCorrect: (segment) => this.#correct(segment),
    });
    getElement("item-view").classList.toggle("still", media.still);
    getElement("edit").onclick = () => this.#correct(this.#shot);
    for (const id of ["player-status", "player-error"]) setText(id, "");
    for (const option of Object.keys(TRANSCRIPTIONS)) {
      Object.assign(getElement(`transcribe-${option}`), {
        disabled: false,
        onclick: reportErrors(() => this.#transcribe(option)),
      });
    }
    player.addEventListener("timeupdate", () => this.#followPlayback(), { signal });
  }

  // Resolves when the heading is known. The player and the rest of the timeline load in the background.
  async open(start, end, seekTime) {
    const hasShot = Number.isFinite(start) && !this.#media.still;
    const { promise: shotLoaded, resolve } = Promise.withResolvers();
    this.#loading = this.#loadTimeline((segment) => segment.end > start + TIME_TOLERANCE_SECONDS && resolve());
    if (hasShot) {
      await Promise.race([shotLoaded, this.#loading]);
      this.#shot = await this.#findShot(start, end);
    }
    reportErrors(() => this.#loading)();
    this.#render();
    this.#loadMedia(this.#shot && Number.isFinite(seekTime) ? seekTime : undefined).catch((error) =>
      this.#showPlayerError(error),
    );
  }

  // Fetch the captions again, once the timeline that is being computed has finished.
  reload() {
    this.#loading = this.#loading
      .catch(() => {})
      .then(async () => {
        this.#media = await fetchJson(`media/${this.#media.id}`, { signal: this.#signal });
        await this.#loadTimeline();
        if (this.#shot) this.#shot = await this.#findShot(this.#shot.start, this.#shot.end);
        this.#render();
      });
    return this.#loading;
  }

  async #loadTimeline(onSegment) {
    const progress = Object.assign(getElement("timeline-progress"), { hidden: false, value: 0 });
    try {
      for await (const segment of fetchJsonLines(`media/${this.#media.id}/timeline`, { signal: this.#signal })) {
        this.#timeline.setSegment(segment);
        progress.value = segment.end / this.#media.duration || 0;
        onSegment?.(segment);
      }
    } finally {
      if (!this.#signal.aborted) progress.hidden = true;
    }
  }

  // A correction whose range is not a shot's is a search hit of its own.
  async #findShot(start, end) {
    const hasRange = (range) =>
      range.start !== null &&
      Math.max(Math.abs(range.start - start), Math.abs(range.end - end)) < TIME_TOLERANCE_SECONDS;
    const segment = this.#timeline.findSegment(hasRange);
    if (segment) return segment;
    const { corrections } = await fetchJson(`media/${this.#media.id}/corrections`, { signal: this.#signal });
    const correction = corrections.find(hasRange);
    return correction
      ? { ...correction, corrected: true }
      : (this.#findSegmentAt(start + TIME_TOLERANCE_SECONDS) ?? null);
  }

  #findSegmentAt(seconds) {
    return this.#timeline.findSegment(({ start, end }) => start <= seconds && seconds < end);
  }

  async #loadMedia(seekTime) {
    const [media, signal] = [this.#media, this.#signal];
    const reportError = () => throwPlaybackError(media, signal).catch((error) => this.#showPlayerError(error));
    if (media.still) {
      const picture = Object.assign(getElement("picture"), { src: `/api/media/${media.id}/preview` });
      picture.addEventListener("error", reportError, { signal });
      signal.addEventListener("abort", () => picture.removeAttribute("src"));
      return;
    }
    this.#seek(seekTime);
    await loadVideo(player, media, signal, () => setText("player-status", "Preparing a preview…"));
    setText("player-status", "");
    player.addEventListener("error", reportError, { signal });
    this.#seek(this.#seekTime);
  }

  #seek(seconds) {
    this.#seekTime = seconds;
    if (player.readyState && seconds !== undefined) player.currentTime = seconds + SEEK_OFFSET_SECONDS;
  }

  #showPlayerError(error) {
    if (isAbortError(error) || this.#signal.aborted) return;
    setText("player-status", "");
    setText("player-error", error.message);
  }

  #selectShot(segment, seekTime) {
    this.#shot = this.#media.still ? null : segment;
    replaceUrl(createUrl("item", { media: this.#media.id, start: this.#shot?.start, end: this.#shot?.end }));
    if (seekTime !== undefined) this.#seek(seekTime);
    this.#render();
  }

  // If a shot is open, the shot at the playback position replaces it.
  #followPlayback() {
    if (!player.readyState) return;
    // A sentence can start just before its shot, which must stay open.
    if (Math.abs(player.currentTime - this.#seekTime - SEEK_OFFSET_SECONDS) < SEEK_OFFSET_SECONDS) return;
    const [seconds, shot] = [player.currentTime, this.#shot];
    const segment = this.#findSegmentAt(seconds);
    this.#timeline.highlightSegment(segment);
    if (shot && segment && !(shot.start <= seconds && seconds < shot.end)) this.#selectShot(segment);
  }

  #render() {
    const [media, shot] = [this.#media, this.#shot];
    const wholeFile = { ...media, caption: media.correction ?? media.caption, corrected: "correction" in media };
    const subject = shot ?? wholeFile;
    const scope = shot ? `Shot ${formatTimeRange(shot)}` : !media.still && "Whole video";
    setText("caption", subject.caption);
    setText("caption-details", joinDetails(scope, subject.corrected ? "your correction" : formatConfidence(subject)));
    setText("name", media.path + (media.damage ? ` (${media.damage})` : ""));
    getElement("picture").alt = wholeFile.caption;
    getElement("similar").href = createUrl("search", { like: media.id, start: shot?.start, end: shot?.end });
    getElement("alternatives").replaceChildren(
      ...((!subject.corrected && subject.alternatives) || []).map(({ caption }) =>
        createElement("li", {}, `or: ${caption}`),
      ),
    );
    getElement("keywords").replaceChildren(
      ...(subject.keywords ?? []).map((keyword, index) =>
        createElement(
          "a",
          { id: `keyword-${index}`, className: "button keyword", href: createUrl("search", { q: keyword }) },
          keyword,
        ),
      ),
    );
    getElement("exports").replaceChildren(...createExportLinks(media, shot));
    for (const option of Object.keys(TRANSCRIPTIONS))
      getElement(`transcribe-${option}`).hidden = media.transcribed.includes(option);
    this.#timeline.setWholeFileCaption(wholeFile.caption);
    if (shot) this.#timeline.highlightSegment(shot);
  }

  #correct(segment) {
    const { id, path, still, correction, caption } = this.#media;
    const { start, end } = (!still && segment) || {};
    player.pause();
    editCorrection(
      { media: id, path, start, end, caption: segment?.caption ?? correction ?? caption },
      (savedCaption) => {
        if (this.#signal.aborted) return;
        // `reload` confirms this, but only after the timeline is complete.
        if (start === undefined) this.#media.correction = savedCaption;
        else Object.assign(segment, { caption: savedCaption, corrected: true });
        if (this.#timeline.findSegment((other) => other === segment)) this.#timeline.setSegment(segment);
        this.#render();
      },
    );
  }

  async #transcribe(option) {
    const { key, emptyMessage } = TRANSCRIPTIONS[option];
    const button = Object.assign(getElement(`transcribe-${option}`), { disabled: true });
    try {
      await postJson(`media/${this.#media.id}/transcript`, { [option]: true }, { signal: this.#signal });
      await this.reload();
    } finally {
      if (!this.#signal.aborted) button.disabled = false;
    }
    if (!this.#timeline.findSegment((segment) => segment[key]?.length)) showNotice(emptyMessage);
  }
}
