// The Search view: the whole library, the hits for `q`, or the shots that are `like` a media id's `start` to `end`.

import { appendQuery, fetchJson } from "./api.js";
import { createShotPage, getPageRange } from "./cards.js";
import { formatCount, formatLocation, getElement, setText } from "./dom.js";
import { createUrl, navigate } from "./router.js";

const input = getElement("query");
let renderedUrl;

export const searchView = {
  isVisibleWhileLoading: true,
  async render(parameters, signal) {
    const { q = "", like, start, end, page } = parameters;
    const query = q.trim();
    // A refresh keeps both the results and what the user is typing.
    if (renderedUrl !== location.hash) {
      renderedUrl = location.hash;
      input.value = query;
      for (const id of ["search-title", "search-note", "hits"]) getElement(id).replaceChildren();
    }
    signal.addEventListener("abort", () => {
      if (renderedUrl !== location.hash) renderedUrl = null;
    });
    const route = appendQuery(query || like ? "search" : "shots", {
      q: query,
      like,
      start,
      end,
      ...getPageRange(page),
    });
    const response = await fetchJson(route, { signal });
    setText("search-title", formatTitle(query, response));
    setText("search-note", formatNote(response));
    getElement("hits").replaceChildren(
      createShotPage(response, (number) => createUrl("search", { ...parameters, page: number })),
    );
  },
  focus(options) {
    if (document.activeElement !== input)
      (location.hash === "#search" ? input : getElement("search-title")).focus(options);
  },
};

function formatTitle(query, { example, total }) {
  if (example) return `Similar to ${formatLocation(example)}`;
  return query ? `Results for “${query}”` : `Library: ${formatCount(total ?? 0, "shot")}`;
}

function formatNote({ results, offset }) {
  if (offset > 0) return results.length ? "" : "There are no more results.";
  if (!results.length) return "The library is empty. Add a directory to search it.";
  return results.every(({ weak }) => weak) ? "Nothing matches well. These are the closest shots." : "";
}

getElement("search-form").onsubmit = (event) => {
  event.preventDefault();
  navigate(createUrl("search", { q: input.value.trim() }));
};
