// The console works as plain links and forms. This adds live updates, pan and zoom, and the editor.
"use strict";

const POLL_MS = 750;
const FRESHNESS_MS = 60_000;
const TYPING_MS = 200;

// Before the first paint, so that the other theme never flashes.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

/** @param {string} selector @param {ParentNode} [root] @returns {HTMLElement | null} */
const find = (selector, root = document) => root.querySelector(selector);

/** @param {Event} event @param {string} selector @returns {HTMLElement | null} */
const within = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

// Updating the page in place

/** What the reader, not the server, decides: zoom, open details, a form under way. */
const LOCAL_ATTRIBUTES = new Set(["style", "data-framed", "open", "aria-busy"]);

/**
 * Makes `old` look like `fresh` while keeping focus, scroll positions and typed text.
 * @param {Element} old @param {Element} fresh
 */
function morph(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !LOCAL_ATTRIBUTES.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const named = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const wanted of Array.from(fresh.childNodes)) {
    const id = wanted instanceof Element ? wanted.id : "";
    const alike = next?.nodeName === wanted.nodeName && !(next instanceof Element && next.id);
    const kept = id ? named.get(id) : alike ? next : null;
    if (!kept) {
      old.insertBefore(wanted, next);
      continue;
    }
    // Moving an element would close its popover and take its focus, so what precedes it goes instead.
    while (kept.parentNode === old && next && next !== kept) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept, next);
    if (kept instanceof Element && wanted instanceof Element) morph(kept, wanted);
    else if (kept.nodeValue !== wanted.nodeValue) kept.nodeValue = wanted.nodeValue;
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

/** Shows a message, or hides the last one. @param {string} [message] */
function notify(message) {
  const notice = find("#notice");
  notice?.hidePopover();
  if (!notice || !message) return;
  notice.textContent = message;
  notice.showPopover();
}

/** Counts requests, so that a slow answer cannot replace a newer one. */
let latest = 0;
let pending = 0;
let offline = false;

/**
 * Fetches a page and puts its part `selector` in place of ours.
 * @param {string} url
 * @param {{body?: URLSearchParams, history?: "pushState" | "replaceState", selector?: string}} [options]
 */
async function load(url, { body, history: record, selector = "main" } = {}) {
  const request = ++latest;
  pending++;
  try {
    const response = await fetch(url, body ? { method: "POST", body } : {});
    if (response.redirected) return location.assign(response.url);
    const text = await response.text();
    if (request !== latest) return;
    if (offline) notify();
    offline = false;
    if (!response.headers.get("content-type")?.startsWith("text/html")) return notify(refusal(text));
    const page = new DOMParser().parseFromString(text, "text/html");
    const [old, fresh, problem] = [find(selector), find(selector, page), find("#problem", page)];
    if (problem || !old || !fresh) return notify((problem ?? page.body).textContent ?? "");
    morph(old, fresh);
    if (page.title) document.title = page.title;
    if (record) history[record](null, "", url);
    enhance();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    offline = true;
    notify("The server does not answer. Is dandori still running?");
  } finally {
    pending--;
  }
}

/** The message of a refusal that came from outside the console's routes. @param {string} text */
function refusal(text) {
  try {
    return String(JSON.parse(text).message);
  } catch {
    return text;
  }
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
function fields(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} submitter @param {"pushState" | "replaceState"} history */
async function submit(form, submitter, history) {
  const action = form.getAttribute("action") ?? location.pathname;
  const body = fields(form, submitter);
  const posts = form.getAttribute("method") === "post";
  if (posts && form.ariaBusy) return;
  notify();
  form.ariaBusy = "true";
  const query = new URLSearchParams([...body].filter(([, value]) => value));
  await (posts ? load(action, { body }) : load(`${action}?${query}`, { history }));
  form.ariaBusy = null;
}

setInterval(() => {
  const reading = !getSelection()?.isCollapsed;
  if (find("main[data-live]") && !document.hidden && !pending && !reading) load(location.href);
}, POLL_MS);

/** Puts the age of the catalog's snapshot in the top bar. If there is none to tell, nothing shows. */
async function showFreshness() {
  const link = find("#freshness");
  if (!link || document.hidden) return;
  const fetched = fetch(link.dataset.from ?? "").then((response) => (response.ok ? response.text() : ""));
  const part = new DOMParser().parseFromString(await fetched.catch(() => ""), "text/html");
  link.replaceChildren(...part.body.childNodes);
  link.hidden = !link.firstChild;
}

addEventListener("DOMContentLoaded", showFreshness);
addEventListener("visibilitychange", showFreshness);
setInterval(showFreshness, FRESHNESS_MS);

// The graph

/** @param {HTMLElement} viewport @param {number | "fit"} factor @param {{x: number, y: number}} [anchor] */
function zoom(viewport, factor, anchor) {
  const svg = viewport.querySelector("svg");
  if (!svg) return;
  const { width, height } = svg.viewBox.baseVal;
  const [frame, before] = [viewport.getBoundingClientRect(), svg.getBoundingClientRect()];
  const whole = Math.min((frame.width - 2) / width, (frame.height - 2) / height, 1);
  const scale = factor === "fit" ? whole : Math.min(Math.max((before.width / width) * factor, whole / 2), 3);
  svg.style.width = `${width * scale}px`;
  const { x, y } = anchor ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
  const after = svg.getBoundingClientRect();
  const growth = after.width / before.width;
  viewport.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
}

/** Fits the graph if it stays readable, and else shows its most telling part. @param {HTMLElement} viewport */
function frame(viewport) {
  const svg = viewport.querySelector("svg");
  if (!svg || svg.dataset.framed === svg.getAttribute("viewBox")) return;
  zoom(viewport, "fit");
  zoom(viewport, Math.max(1, (0.7 * svg.viewBox.baseVal.width) / svg.getBoundingClientRect().width));
  const focus = find(".selected", svg) ?? find(".running", svg) ?? find(".terminal", svg) ?? svg;
  const [part, view] = [focus.getBoundingClientRect(), viewport.getBoundingClientRect()];
  viewport.scrollBy(part.x + part.width / 2 - view.x - view.width / 2, part.y - view.y - view.height / 2);
  svg.dataset.framed = svg.getAttribute("viewBox") ?? "";
}

/** How far the mouse has moved since it was pressed. A drag is not a click. */
let dragged = 0;

addEventListener("pointerdown", () => (dragged = 0));
addEventListener("dragstart", (event) => within(event, ".viewport") && event.preventDefault());
addEventListener("pointermove", (event) => {
  const viewport = find(".viewport:active");
  if (!viewport || event.pointerType !== "mouse" || event.buttons !== 1) return;
  viewport.scrollBy(-event.movementX, -event.movementY);
  dragged += Math.hypot(event.movementX, event.movementY);
});
addEventListener(
  "wheel",
  (event) => {
    const viewport = within(event, ".viewport");
    if (!viewport || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    zoom(viewport, Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), event);
  },
  { passive: false },
);

// The editor

/** Numbers the lines, and marks those that have a problem. @param {HTMLTextAreaElement} text */
function numberLines(text) {
  const gutter = find(".gutter");
  if (!gutter) return;
  const lines = text.value.split("\n").map((_, index) => {
    const line = document.createElement("div");
    line.textContent = String(index + 1);
    return line;
  });
  for (const link of [...document.querySelectorAll("a[data-line]")].reverse()) {
    lines[Number(link.getAttribute("data-line")) - 1]?.setAttribute("class", link.className);
  }
  gutter.replaceChildren(...lines);
  text.onscroll = () => gutter.scrollTo(0, text.scrollTop);
  gutter.scrollTo(0, text.scrollTop);
}

/** @param {HTMLTextAreaElement} text @param {number} line */
function goToLine(text, line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTo(0, ((line - 1) / lines.length) * text.scrollHeight - text.clientHeight / 2);
}

const editor = () => /** @type {HTMLTextAreaElement | null} */ (find(".editor textarea"));

// Wiring

/** Datasets ticked for the fit check, which outlast searching, sorting and paging. @type {Set<string>} */
const ticked = new Set();

function enhance() {
  for (const viewport of document.querySelectorAll(".viewport")) frame(/** @type {HTMLElement} */ (viewport));
  for (const box of document.querySelectorAll("input")) {
    if (box.form?.id === "selection" && box.type === "checkbox") box.checked = ticked.has(box.value);
  }
  const text = editor();
  if (text) numberLines(text);
}

addEventListener("DOMContentLoaded", enhance);
addEventListener("popstate", () => location.reload());

addEventListener("click", (event) => {
  const [link, zoomer, line] = ["a[data-swap]", "[data-zoom]", "[data-line]"].map((kind) => within(event, kind));
  const [viewport, text] = [find(".viewport"), editor()];
  if (!within(event, "#notice")) notify();
  if (event.detail && dragged > 4 && within(event, ".viewport")) {
    event.preventDefault();
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const reveal = () => link.closest(".timeline") && find(".inspector")?.scrollIntoView({ block: "nearest" });
    load(link.getAttribute("href") ?? "", { history: "pushState" }).then(reveal);
  } else if (zoomer && viewport) {
    zoom(viewport, Number(zoomer.dataset.zoom) || "fit");
  } else if (line && text) {
    event.preventDefault();
    goToLine(text, Number(line.dataset.line));
  } else if (within(event, "#theme")) {
    const root = document.documentElement.dataset;
    const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.theme = dark ? "light" : "dark";
    localStorage.setItem("theme", root.theme);
  }
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (form.id !== "selection") return void submit(form, event.submitter, "pushState");
  const query = fields(form);
  query.delete("datasets");
  for (const name of ticked) query.append("datasets", name);
  location.assign(`${form.getAttribute("action")}?${query}`);
});

let typing = 0;

addEventListener("input", ({ target }) => {
  const form = /** @type {HTMLInputElement} */ (target).form;
  if (!form) return;
  if (target instanceof HTMLInputElement && form.id === "selection") {
    ticked[target.checked ? "add" : "delete"](target.value);
  } else if (form.id === "editor") {
    enhance();
    clearTimeout(typing);
    typing = setTimeout(() => load("/editor/preview", { body: fields(form), selector: "#draft" }), TYPING_MS);
  } else if (form.hasAttribute("data-instant") && /** @type {Element} */ (target).matches("select, [type=search], [type=checkbox]")) {
    clearTimeout(typing);
    typing = setTimeout(() => submit(form, null, "replaceState"), target instanceof HTMLSelectElement ? 0 : TYPING_MS);
  }
});

addEventListener("keydown", (event) => {
  const viewport = within(event, ".viewport");
  const factor = /** @type {Record<string, number | "fit">} */ ({ "+": 1.25, "=": 1.25, "-": 0.8, 0: "fit" })[event.key];
  const modified = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && modified && event.target instanceof HTMLTextAreaElement) {
    event.target.form?.requestSubmit();
  } else if (viewport && factor && !modified) {
    zoom(viewport, factor);
  } else if (event.key === "/" && !within(event, "input, textarea, select") && find("[type=search]")) {
    event.preventDefault();
    find("[type=search]")?.focus();
  } else if (event.key === "Escape") {
    notify();
  }
});
