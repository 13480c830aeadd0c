// The notice that is fixed to the viewport, so that it is visible at any scroll position.

import { getElement } from "./dom.js";

const notice = getElement("notice");

// `action` is an optional button: `{ label, onclick }`.
export function showNotice(message, { action, isError = false } = {}) {
  notice.hidden = false;
  notice.classList.toggle("error", isError);
  Object.assign(getElement("notice-text"), { role: isError ? "alert" : "status", textContent: message });
  Object.assign(getElement("notice-action"), { hidden: !action, textContent: action?.label, onclick: action?.onclick });
}

export function hideNotice() {
  notice.hidden = true;
}

export const isAbortError = (error) => error.name === "AbortError";

// Wrap an event handler so that its exception is shown as a notice.
export const reportErrors =
  (handler) =>
  async (...args) => {
    try {
      await handler(...args);
    } catch (error) {
      if (!isAbortError(error)) showNotice(error.message, { isError: true });
    }
  };

getElement("notice-close").onclick = hideNotice;
