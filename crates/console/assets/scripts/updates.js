// Keeps the page in step with its address and with the server, without loading it anew.

import { create, find, findAll, morph, within } from "./dom.js";
import { notify, notifyOnArrival } from "./notice.js";
import { ask, UNREACHABLE } from "./server.js";

const TICK_MS = 250;

/** The request for the whole page that is under way. A newer one ends it. @type {AbortController | null} */
let loading = null;
let loadedAt = Date.now();
let isLeaving = false;

const address = () => location.pathname + location.search;
let shown = address();

/** Acts on an answer, and says whether the page now shows it. @param {import("./server.js").Answer} answer */
export function show(answer) {
  if (answer.kind === "onward") leave(answer.url, answer.message);
  if (answer.kind === "refused") notify(answer.message);
  if (answer.kind !== "html") return false;
  if (find("#notice")?.textContent === UNREACHABLE) notify();
  const [dialog, main] = [find("main :popover-open"), find("main", answer.html)];
  for (const fresh of main ? [main] : Array.from(answer.html.body.children)) {
    const old = document.getElementById(fresh.id);
    if (old) morph(old, fresh);
  }
  if (main) showFrame(answer.html);
  if (dialog && !dialog.isConnected) rescue(dialog);
  dispatchEvent(new Event("updated"));
  return true;
}

/** @param {Document} page */
function showFrame(page) {
  const [old, fresh] = [find(".top nav"), find(".top nav", page)];
  if (old && fresh) morph(old, fresh);
  document.title = page.title;
}

/** Goes to another page, which shows `message`. @param {string} url */
export function leave(url, message = "") {
  isLeaving = true;
  loading?.abort();
  notifyOnArrival(message);
  // The same address with a fragment would only be scrolled to.
  const target = new URL(url, location.href);
  if (target.pathname + target.search === address()) location.reload();
  else location.assign(url);
}

/** Keeps a dialog whose subject has gone in view, so that what was typed can be copied. @param {HTMLElement} dialog */
function rescue(dialog) {
  if (find("[aria-busy]", dialog)) return;
  const textContent = "This is no longer open: it was answered, ended or timed out. Nothing was sent from here.";
  find("h2", dialog)?.after(create("p", { className: "toned warn", role: "alert", textContent }));
  for (const button of findAll("button:not([type=button])", dialog)) button.toggleAttribute("disabled", true);
  document.body.append(dialog);
  dialog.showPopover();
  dialog.addEventListener("toggle", () => dialog.matches(":popover-open") || dialog.remove());
}

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** The controls of forms that lead to an address. They show that address, unless they are being edited. */
export function filters() {
  const controls = /** @type {Control[]} */ (findAll("input:not([type=hidden], [form=selection]), select, textarea"));
  return controls.filter(({ form }) => form?.matches(":not([method=post])"));
}

/** @param {Control} control */
const isTick = (control) => control.type === "checkbox" || control.type === "radio";
/** @param {Control} control */
const isChoice = (control) => isTick(control) || control instanceof HTMLSelectElement;
/** What a control shows. @param {Control} control */
const current = (control) => (isTick(control) ? control.matches(":checked") : control.value);

/** What the server had it show. @param {Control} control */
function served(control) {
  if (!(control instanceof HTMLSelectElement)) return isTick(control) ? control.hasAttribute("checked") : control.defaultValue;
  return ([...control.options].find((option) => option.defaultSelected) ?? control.options[0])?.value ?? "";
}

/** @param {Control} control */
export const isEdited = (control) => current(control) !== served(control);

/** @param {Control} control */
function revert(control) {
  Object.assign(control, { [isTick(control) ? "checked" : "value"]: served(control) });
}

/** Asks for a whole page, in place of any that was asked for before. @param {string} url */
async function load(url) {
  loading?.abort();
  const request = new AbortController();
  loading = request;
  const answer = await ask(url, { signal: request.signal });
  if (loading === request) [loading, loadedAt] = [null, Date.now()];
  return request.signal.aborted ? /** @type {const} */ ({ kind: "aborted" }) : answer;
}

/**
 * Shows the page at `url`, and says whether it could.
 * @param {string} url @param {"pushState" | "replaceState"} record @param {Element | null} [typingIn]
 */
export async function navigate(url, record, typingIn) {
  const before = new Map(filters().map((control) => [control, current(control)]));
  const answer = await load(url);
  if (answer.kind === "html") {
    const target = new URL(url, location.href);
    if (target.pathname === location.pathname) target.hash = location.hash;
    history[target.href === location.href ? "replaceState" : record](null, "", target);
    shown = address();
  }
  const isShown = show(answer);
  if (answer.kind === "aborted") return false;
  for (const control of filters().filter(isEdited)) {
    // Refused text stays to be mended, but a picker must not name what is not shown.
    const isSettled = isChoice(control) || (isShown && control !== typingIn);
    if (isSettled && before.get(control) === current(control)) revert(control);
  }
  find("main")?.toggleAttribute("data-stale", answer.kind === "refused" && filters().some(isEdited));
  return isShown;
}

/** Asks for the page again, if it is one that can change. */
export async function refresh() {
  if (find("main[data-live]:not([data-stale])") && !loading && !isLeaving) show(await load(location.href));
}

setInterval(() => {
  const isDue = Date.now() - loadedAt >= Number(find("main")?.dataset.live);
  const isReading = getSelection()?.isCollapsed === false;
  if (isDue && !document.hidden && !isReading) void refresh();
}, TICK_MS);

addEventListener("popstate", async () => {
  if (address() === shown) return void dispatchEvent(new Event("updated"));
  const wanted = location.href;
  if (!(await navigate(wanted, "replaceState")) && location.href === wanted && !loading) location.reload();
});

// A page that the browser kept whole for Back may have been left halfway through a form's work.
addEventListener("pageshow", ({ persisted }) => persisted && isLeaving && location.reload());

/** Scrolls to what a link has changed, if that is out of view. @param {Element | null} part */
function reveal(part) {
  const top = part?.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight * 0.75) part?.scrollIntoView();
}

addEventListener("click", async (event) => {
  const link = within(event, "a[data-swap]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const selector = link.closest("[data-reveal]")?.getAttribute("data-reveal");
  const card = link.closest(".card > footer")?.parentElement ?? null;
  if (await navigate(link.getAttribute("href") ?? "", "pushState")) reveal(selector ? find(selector) : card);
});
