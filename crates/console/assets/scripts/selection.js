// Ticked rows. They are kept in the address's fragment, so they outlast sorting, paging, Back and a reload.
//
// A page takes part by having a form with the id `selection`, and boxes with `form="selection"`.

import { create, find, findAll, onUpdate, within } from "./dom.js";

const boxes = () => /** @type {HTMLInputElement[]} */ (findAll("[type=checkbox][form=selection]"));
const ticks = () => new URLSearchParams([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));

/** @param {URLSearchParams} ticked */
function keep(ticked) {
  history.replaceState(null, "", location.pathname + location.search + (ticked.size ? `#${ticked}` : ""));
  showTicks();
}

/** Makes the boxes, and so the form, say what the address does. */
function showTicks() {
  const [form, ticked, unseen] = [find("form#selection"), ticks(), ticks()];
  if (!form) return;
  for (const box of boxes()) {
    box.setAttribute("autocomplete", "off");
    box.checked = ticked.has(box.name, box.value);
    unseen.delete(box.name, box.value);
  }
  find(".ticked", form)?.remove();
  if (!ticked.size) return;
  const textContent = `${ticked.size} selected${unseen.size ? `, ${unseen.size} not shown` : ""}`;
  const summary = create("span", { className: "ticked", textContent });
  summary.append(create("button", { type: "button", textContent: "Clear", onclick: () => keep(new URLSearchParams()) }));
  for (const [name, value] of unseen) summary.append(create("input", { type: "hidden", name, value }));
  form.prepend(summary);
}

onUpdate(showTicks);

addEventListener("input", ({ target: box }) => {
  if (!(box instanceof HTMLInputElement) || !boxes().includes(box)) return;
  const ticked = ticks();
  ticked.delete(box.name, box.value);
  if (box.checked) ticked.append(box.name, box.value);
  keep(ticked);
});

// Links within the page, such as "Clear the filters", take the ticks along.
addEventListener("click", (event) => {
  const link = within(event, "main a");
  if (link instanceof HTMLAnchorElement && link.pathname === location.pathname && ticks().size) link.hash = location.hash;
});
