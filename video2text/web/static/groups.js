// The Groups view: the library's clusters. The one named by `group` is open at `page`.

import { appendQuery, fetchJson } from "./api.js";
import { createShotPage, getPageRange } from "./cards.js";
import { createElement, createMutedText, formatCount, getElement } from "./dom.js";
import { createUrl } from "./router.js";

const PREVIEW_COUNT = 4;

export const groupsView = {
  async render({ group, page }, signal) {
    const { clusters } = await fetchJson(appendQuery("clusters", { top: PREVIEW_COUNT }), { signal });
    const openCluster = clusters.find(({ name }) => name === group);
    const response =
      openCluster &&
      (await fetchJson(appendQuery("clusters/shots", { name: group, ...getPageRange(page) }), { signal }));
    getElement("groups-empty").hidden = clusters.length > 0;
    getElement("clusters").replaceChildren(
      ...clusters.map((cluster) => createRow(cluster, cluster === openCluster && response)),
    );
  },
  focus({ preventScroll }) {
    const link = document.querySelector(".cluster[aria-expanded=true]");
    link?.focus({ preventScroll: true });
    if (!preventScroll) link?.parentElement.scrollIntoView({ block: "nearest" });
  },
};

// `response` is the page of shots if the cluster is open.
function createRow({ name, size, distinct, shots }, response) {
  const href = createUrl("groups", response ? {} : { group: name });
  return createElement(
    "li",
    {},
    createElement(
      "a",
      { id: `cluster-${encodeURIComponent(name)}`, className: "row cluster", href, ariaExpanded: Boolean(response) },
      createElement("span", {}, createElement("strong", {}, name), " ", createMutedText(formatCount(size, "shot"))),
      ...shots
        .slice(0, distinct)
        .map(({ thumbnail }) => createElement("img", { src: thumbnail, alt: "", loading: "lazy" })),
    ),
    response && createShotPage(response, (page) => createUrl("groups", { group: name, page })),
  );
}
