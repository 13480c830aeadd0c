// Render the view that the URL fragment names: `#view?parameter=value`.
//
// A view is `{ render(parameters, signal), focus?(), refresh?(), isVisibleWhileLoading? }`. `signal` is aborted when
// the user navigates, which cancels the view's requests. Each history entry keeps its scroll position and its focus.

import { appendQuery } from "./api.js";
import { getElement } from "./dom.js";
import { hideNotice, isAbortError } from "./notice.js";

const STORAGE_KEY = "positions";
const MAX_POSITION_COUNT = 200;

const positions = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
let views = {};
let current = { controller: new AbortController() };

export const createUrl = (viewName, parameters) => appendQuery(`#${viewName}`, parameters);

// Return the signal that the next navigation aborts.
export const getNavigationSignal = () => current.controller.signal;

export function navigate(url, { replace = false } = {}) {
  history[replace || url === location.hash ? "replaceState" : "pushState"](null, "", url);
  return renderLocation();
}

// Record a change that the current view has already applied.
export function replaceUrl(url) {
  history.replaceState(history.state, "", url);
}

// Show the server's current data in the open view, at the same position.
export async function refreshView() {
  const { view, isLoading } = current;
  await (view.refresh && !isLoading ? view.refresh() : renderLocation());
}

export function startRouter(viewsByName) {
  views = viewsByName;
  history.scrollRestoration = "manual"; // the browser would restore it before the content has loaded
  addEventListener("popstate", renderLocation);
  addEventListener("pagehide", () => {
    savePosition();
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...positions].slice(-MAX_POSITION_COUNT)));
  });
  return renderLocation();
}

function savePosition() {
  if (current.isLoading === false) positions.set(current.key, { top: scrollY, focusId: document.activeElement.id });
}

async function renderLocation() {
  savePosition();
  current.controller.abort();
  if (!history.state) history.replaceState({ key: crypto.randomUUID() }, "");
  const [, requestedName, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const name = Object.hasOwn(views, requestedName) ? requestedName : Object.keys(views)[0];
  const previous = current;
  current = { view: views[name], key: history.state.key, controller: new AbortController(), isLoading: true };
  const {
    view,
    key,
    controller: { signal },
  } = current;
  const isRefresh = key === previous.key;
  if (!isRefresh) hideNotice();
  for (const link of document.querySelectorAll("header a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (view !== previous.view) showSection(view.isVisibleWhileLoading ? `${name}-view` : null);
  getElement("view-progress").hidden = false;
  const initialFocus = document.activeElement;
  try {
    await view.render(Object.fromEntries(new URLSearchParams(query)), signal);
    signal.throwIfAborted();
    showSection(`${name}-view`);
    // A refresh moves nothing, except the focus if its element was replaced.
    const position = positions.get(key);
    const keepsPosition = isRefresh && !previous.isLoading;
    const hasUserMovedFocus = ![initialFocus, document.body].includes(document.activeElement);
    if (!keepsPosition) scrollTo(0, position?.top ?? 0);
    if (!hasUserMovedFocus && !(keepsPosition && initialFocus.isConnected)) restoreFocus(view, position);
  } catch (error) {
    if (signal.aborted || isAbortError(error)) return;
    showSection(view.isVisibleWhileLoading ? `${name}-view` : null, error.message);
    scrollTo(0, 0);
    getElement("view-error").focus();
  }
  current.isLoading = false;
  getElement("view-progress").hidden = true;
}

function showSection(id, errorMessage = "") {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
  Object.assign(getElement("view-error"), { textContent: errorMessage, hidden: !errorMessage });
}

function restoreFocus(view, position) {
  const element = position?.focusId && getElement(position.focusId);
  if (element) element.focus({ preventScroll: true });
  else view.focus?.({ preventScroll: Boolean(position) });
}
