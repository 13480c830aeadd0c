// The Corrections view: every correction, newest first.

import { fetchJson } from "./api.js";
import {
  createButton,
  createElement,
  createMutedText,
  formatCount,
  formatLocation,
  getElement,
  joinDetails,
  setText,
} from "./dom.js";
import { announceChange, editCorrection, undoChange } from "./editor.js";
import { reportErrors } from "./notice.js";
import { createUrl } from "./router.js";

const UNAVAILABLE_NOTE = "not in the ZIP until its file is dropped or added again";

export const correctionsView = {
  async render(_, signal) {
    const { corrections, undo } = await fetchJson("corrections/details", { signal });
    setText("correction-count", formatCount(corrections.length, "correction"));
    Object.assign(getElement("undo"), { hidden: !undo, textContent: `Undo ${undo}`, onclick: undoChange });
    getElement("correction-exports").hidden = !corrections.length;
    getElement("correction-list").replaceChildren(...corrections.toReversed().map(createRow));
  },
  focus: (options) => getElement("correction-count").focus(options),
};

function createRow(correction) {
  const { id, media, path, start, end, caption } = correction;
  const link = createElement(
    "a",
    { id: `correction-${id}`, className: "entry", title: path },
    createElement("span", {}, caption),
    createMutedText(joinDetails(formatLocation(correction), !media && UNAVAILABLE_NOTE)),
  );
  if (media) link.href = createUrl("item", { media, start, end });
  const deleteCorrection = reportErrors(async () => {
    await fetchJson(`corrections/${id}`, { method: "DELETE" });
    await announceChange("The correction was deleted.");
  });
  return createElement(
    "li",
    { className: "row" },
    link,
    media && createButton({ ariaLabel: `Edit “${caption}”`, onclick: () => editCorrection(correction) }, "Edit"),
    createButton({ ariaLabel: `Delete “${caption}”`, onclick: deleteCorrection }, "Delete"),
  );
}
