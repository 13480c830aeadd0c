// The progress of adding a directory to the library. The job runs on the server, so it survives a reload.

import { fetchJson } from "./api.js";
import { createElement, formatCount, getElement, setText } from "./dom.js";
import { reportErrors } from "./notice.js";
import { refreshView } from "./router.js";

const POLL_INTERVAL_MS = 400;
const REFRESH_INTERVAL_MS = 3000;

let controller = new AbortController();

// Show the server's job until it ends. Unless `isNew` is set, a job that has already ended is not shown.
export async function watchIndexing({ isNew }) {
  controller.abort();
  const { signal } = (controller = new AbortController());
  let [refreshTime, refreshedCount] = [performance.now(), 0];
  try {
    let job = await fetchJson("indexing", { signal });
    if (!isNew && job.state !== "running") return;
    for (; job.state === "running"; job = await fetchJson("indexing", { signal })) {
      renderJob(job);
      if (
        job.done > refreshedCount &&
        performance.now() - refreshTime > REFRESH_INTERVAL_MS &&
        location.hash === "#search"
      ) {
        [refreshTime, refreshedCount] = [performance.now(), job.done];
        refreshView();
      }
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
    renderJob(job);
    if (/^#(search|groups)/.test(location.hash)) await refreshView();
  } catch (error) {
    if (!signal.aborted && !getElement("indexing").hidden) renderJob({ state: "unknown", errors: [error.message] });
  }
}

function renderJob(job) {
  const isRunning = job.state === "running";
  const progress = getElement("indexing-progress");
  getElement("indexing").hidden = false;
  progress.hidden = getElement("indexing-cancel").hidden = !isRunning;
  getElement("indexing-dismiss").hidden = isRunning;
  if (job.total) progress.value = job.done / job.total;
  else progress.removeAttribute("value");
  setText("indexing-status", formatStatus(job));
  getElement("indexing-errors").replaceChildren(...job.errors.map((message) => createElement("li", {}, message)));
}

function formatStatus({ state, path, done, total, failed }) {
  const counts = `${formatCount(done, "new or modified file")} read, ${failed} failed`;
  if (state === "running")
    return total === null ? `Listing ${path}…` : `Adding ${path}: ${done} of ${formatCount(total, "file")}`;
  return (
    {
      finished: `Added ${path}: ${counts}.`,
      cancelled: `Cancelled: ${counts}. Add ${path} again to continue.`,
      failed: `Adding ${path} failed: ${counts}.`,
    }[state] ?? "The progress of adding the directory is unknown."
  );
}

getElement("indexing-cancel").onclick = reportErrors(() => fetchJson("indexing", { method: "DELETE" }));
getElement("indexing-dismiss").onclick = () => {
  getElement("indexing").hidden = true;
};
