// Element construction and text formatting.

export const getElement = (id) => document.getElementById(id);

// String children become text nodes, so a file name or a caption is never parsed as markup. Falsy children are skipped.
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const createButton = (properties, ...children) =>
  createElement("button", { type: "button", ...properties }, ...children);

export const createMutedText = (text) => createElement("span", { className: "muted" }, text);

// Assigning equal text would make a screen reader repeat a live region.
export function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

export function formatTimestamp(seconds) {
  const minutesAndSeconds = new Date(seconds * 1000).toISOString().slice(14, 19);
  return seconds < 3600 ? minutesAndSeconds : `${Math.floor(seconds / 3600)}:${minutesAndSeconds}`;
}

export const formatTimeRange = ({ start, end }) => `${formatTimestamp(start)}–${formatTimestamp(end)}`;

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Return the file's name, and the time range if `end` is positive.
export function formatLocation({ path, start, end }) {
  const fileName = path.split(/[\\/]/).pop();
  return end > 0 ? `${fileName}, ${formatTimeRange({ start, end })}` : fileName;
}

// A confidence is a probability only if the model is calibrated.
export const formatConfidence = ({ confidence, calibrated }) =>
  calibrated && confidence !== null ? `${Math.round(100 * confidence)}% confident` : "";

export const joinDetails = (...details) => details.filter(Boolean).join(" · ");
