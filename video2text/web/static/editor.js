// The dialog that edits a correction, and the notice that undoes a change.

import { postJson } from "./api.js";
import { formatLocation, getElement, setText } from "./dom.js";
import { reportErrors, showNotice } from "./notice.js";
import { refreshView } from "./router.js";

const dialog = getElement("editor");
const input = getElement("correction");
const saveButton = getElement("editor-save");
let currentTarget;

// The text is stored for `target`, `{ media, path, start, end, caption }`, whatever the page shows by then.
// The dialog stays open, with its text, until the server has stored it.
export function editCorrection(target, onSave) {
  currentTarget = target;
  input.value = target.caption;
  saveButton.disabled = false;
  setText("editor-target", formatLocation(target));
  setText("editor-error", "");
  getElement("editor-form").onsubmit = reportErrors((event) => {
    event.preventDefault();
    return saveCorrection(target, onSave);
  });
  dialog.showModal();
  input.select();
}

export const undoChange = reportErrors(async () => {
  await postJson("corrections/undo", {});
  showNotice("The change was undone.");
  await refreshView();
});

export async function announceChange(message) {
  showNotice(message, { action: { label: "Undo", onclick: undoChange } });
  await refreshView();
}

async function saveCorrection(target, onSave) {
  const { media, start, end } = target;
  const isOpen = () => dialog.open && currentTarget === target;
  saveButton.disabled = true;
  try {
    const { correction } = await postJson(`media/${media}/corrections`, { caption: input.value, start, end });
    onSave?.(correction.caption);
  } catch (error) {
    if (!isOpen()) throw error;
    setText("editor-error", `Not saved: ${error.message}`);
    saveButton.disabled = false;
    input.focus();
    return;
  }
  if (isOpen()) dialog.close();
  await announceChange("The correction was saved.");
}

getElement("editor-cancel").onclick = () => dialog.close();
