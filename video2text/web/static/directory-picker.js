// The dialog that adds a directory to the library. A browser reveals no paths, so the server lists the directories.

import { appendQuery, fetchJson, postJson } from "./api.js";
import { createButton, createElement, getElement, setText } from "./dom.js";
import { watchIndexing } from "./indexing.js";
import { isAbortError } from "./notice.js";

const dialog = getElement("picker");
const input = getElement("picker-path");
let controller = new AbortController();

export function openDirectoryPicker() {
  dialog.showModal();
  return showDirectory(input.value);
}

const reportInDialog =
  (handler) =>
  async (...args) => {
    controller.abort();
    controller = new AbortController();
    setText("picker-error", "");
    try {
      await handler(...args);
    } catch (error) {
      if (!isAbortError(error)) setText("picker-error", error.message);
    }
  };

const showDirectory = reportInDialog(async (path) => {
  const listing = await fetchJson(appendQuery("directories", { path }), { signal: controller.signal });
  const entries = [
    ...(listing.parent ? [{ name: "↑ Parent directory", path: listing.parent }] : []),
    ...listing.directories,
  ];
  const hadFocus = getElement("picker-list").contains(document.activeElement);
  input.value = listing.path;
  getElement("picker-list").replaceChildren(
    ...entries.map((entry) =>
      createElement("li", {}, createButton({ onclick: () => showDirectory(entry.path) }, entry.name)),
    ),
  );
  if (hadFocus) getElement("picker-list").querySelector("button")?.focus();
});

input.oninput = () => {
  controller.abort(); // a late listing must not replace what the user types
  getElement("picker-list").replaceChildren();
};
getElement("picker-cancel").onclick = () => dialog.close();
getElement("picker-form").onsubmit = reportInDialog(async (event) => {
  event.preventDefault();
  await postJson("indexing", {
    path: input.value,
    speech: getElement("picker-speech").checked,
    ocr: getElement("picker-ocr").checked,
  });
  dialog.close();
  watchIndexing({ isNew: true });
});
