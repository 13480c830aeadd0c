// The entry point: registers the views, and the handlers that pass files to them.

import { correctionsView } from "./corrections.js";
import { openDirectoryPicker } from "./directory-picker.js";
import { getElement } from "./dom.js";
import { listDroppedFiles, listSelectedFiles } from "./dropped-files.js";
import { groupsView } from "./groups.js";
import { watchIndexing } from "./indexing.js";
import { itemView } from "./item.js";
import { captionFile, liveView } from "./live.js";
import { reportErrors } from "./notice.js";
import { enqueueFiles, queueView } from "./queue.js";
import { startRouter } from "./router.js";
import { searchView } from "./search.js";

const createFileInputHandler = (handleFiles) =>
  reportErrors(({ target }) => {
    const files = [...target.files];
    target.value = ""; // so that selecting the same file again fires an event
    return files.length && handleFiles(files);
  });

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

for (const id of ["file", "directory"]) {
  getElement(id).onchange = createFileInputHandler((files) => enqueueFiles(listSelectedFiles(files)));
}
getElement("live-file").onchange = createFileInputHandler(([file]) => captionFile(file));
getElement("add-directory").onclick = openDirectoryPicker;

addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener(
  "drop",
  reportErrors((event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("dragging");
    return enqueueFiles(listDroppedFiles(event.dataTransfer));
  }),
);

startRouter({
  describe: queueView,
  item: itemView,
  search: searchView,
  groups: groupsView,
  corrections: correctionsView,
  live: liveView,
});
watchIndexing({ isNew: false });
