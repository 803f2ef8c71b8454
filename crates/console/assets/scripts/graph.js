// Pan and zoom on a workflow's picture.

import { find, findAll, onUpdate, within } from "./dom.js";

/** @type {Record<string, number | "fit">} */
const KEYS = { "+": 1.25, "=": 1.25, "-": 0.8, 0: "fit" };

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

addEventListener(
  "click",
  (event) => {
    const [zoomer, viewport] = [within(event, "[data-zoom]"), find(".viewport")];
    if (event.detail && dragged > 4 && within(event, ".viewport")) event.preventDefault();
    else if (zoomer && viewport) zoom(viewport, Number(zoomer.dataset.zoom) || "fit");
  },
  // Ahead of whatever would follow a state's link.
  { capture: true },
);
addEventListener("keydown", (event) => {
  const [viewport, factor] = [within(event, ".viewport"), KEYS[event.key]];
  if (viewport && factor && !event.ctrlKey && !event.metaKey) zoom(viewport, factor);
});

onUpdate(() => findAll(".viewport").forEach(frame));
