// A page of shots as a grid of cards, with links to the neighboring pages.

import { checkMedia } from "./api.js";
import { createElement, createMutedText, formatCount, formatLocation } from "./dom.js";
import { reportErrors } from "./notice.js";
import { createUrl, getNavigationSignal, navigate } from "./router.js";

const PAGE_SIZE = 24;
const MISSING_LABEL = "File moved, modified or deleted";
const MATCH_LABELS = {
  image: "the image",
  caption: "the caption",
  correction: "your correction",
  text: "on-screen text",
};

let openController = new AbortController();

// Return the API's parameters for the URL's `page`, which starts at 1.
export function getPageRange(page) {
  const pageNumber = Number(page);
  return {
    top: PAGE_SIZE,
    offset: Number.isSafeInteger(pageNumber) && pageNumber > 0 ? (pageNumber - 1) * PAGE_SIZE : 0,
  };
}

// `response` has `results`, `offset`, `more` and, if it is known, `total`.
export function createShotPage({ results, offset, more, total }, createPageUrl) {
  const page = offset / PAGE_SIZE + 1;
  const pageCount = total && Math.ceil(total / PAGE_SIZE);
  const createPageLink = (label, number) =>
    createElement("a", { id: `page-${label}`, className: "button", href: createPageUrl(number) }, label);
  return createElement(
    "div",
    {},
    createElement("ul", { className: "shots plain" }, ...results.map(createCard)),
    (page > 1 || more) &&
      createElement(
        "nav",
        { className: "actions pager", ariaLabel: "Pages" },
        page > 1 && createPageLink("Previous", Math.min(page - 1, pageCount || Infinity)),
        createMutedText(pageCount ? `Page ${page} of ${pageCount}` : `Page ${page}`),
        more && createPageLink("Next", page + 1),
      ),
  );
}

function createCard(shot) {
  // A hit's `start` is that of its match, such as a spoken sentence, within the shot.
  const { media, start: time, shot_start: start = time, shot_end: end = shot.end, match, duplicates } = shot;
  const id = `shot-${media}-${time}-${shot.end}`;
  const errorText = createElement("span", { className: "muted error" }, shot.missing && MISSING_LABEL);
  const href = createUrl("item", end > 0 ? { media, start, end, time: time === start ? null : time } : { media });
  const link = createElement(
    "a",
    { id, href, className: "entry", title: shot.path },
    shot.thumbnail && createElement("img", { src: shot.thumbnail, alt: "", loading: "lazy" }),
    createElement("span", {}, shot.caption),
    createMutedText(formatLocation(shot)),
    match && createElement("span", { className: "match" }, formatMatch(shot)),
    errorText,
  );
  link.onclick = reportErrors((event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    return openShot(media, link, errorText);
  });
  return createElement(
    "li",
    {},
    link,
    duplicates &&
      createElement(
        "a",
        { id: `${id}-duplicates`, className: "entry match", href: createUrl("search", { like: media, start, end }) },
        `+ ${formatCount(duplicates, "near-duplicate")}`,
      ),
  );
}

function formatMatch({ match, snippet, caption, weak }) {
  const reason = `${MATCH_LABELS[match] ?? match}${snippet && snippet !== caption ? `: “${snippet}”` : ""}`;
  return weak ? `Weak match: ${reason}` : `Matches ${reason}`;
}

// Stay on the results if the file cannot be opened. Of several clicks, the last one wins.
async function openShot(mediaId, link, errorText) {
  openController.abort();
  openController = new AbortController();
  link.focus();
  try {
    await checkMedia(mediaId, AbortSignal.any([openController.signal, getNavigationSignal()]));
  } catch (error) {
    if (error.status === 404) errorText.textContent = MISSING_LABEL;
    throw error;
  }
  await navigate(link.hash);
}
