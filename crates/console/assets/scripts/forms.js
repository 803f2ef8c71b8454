// Sends forms without leaving the page, so that a refusal loses nothing that was typed.

import { find, onUpdate, within } from "./dom.js";
import { notify } from "./notice.js";
import { post } from "./server.js";
import { filters, isEdited, leave, navigate, refresh, show } from "./updates.js";

export const TYPING_MS = 200;

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
export function fields(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
const actionOf = (form, submitter) => submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.pathname;

/** Posts a form once, however often it is asked to meanwhile. @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
async function change(form, submitter) {
  if (form.ariaBusy) return;
  if (form.hasAttribute("data-planned") && filters().some(isEdited)) {
    return notify("The form has changed since this plan was made, so nothing was started. Show the plan again.");
  }
  form.ariaBusy = "true";
  const answer = await post(actionOf(form, submitter), fields(form, submitter));
  form.dispatchEvent(new CustomEvent("answered", { detail: answer.kind }));
  show(answer);
  // It stays busy until the next page has taken this one's place.
  if (answer.kind === "onward") return;
  form.ariaBusy = null;
  // The usual reason for a refusal is that somebody else was first.
  if (answer.kind === "refused") await refresh();
}

/** The address that a form leads to. @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
function destination(form, submitter) {
  const [action, query] = [actionOf(form, submitter), fields(form, submitter)];
  // What is run must be what is shown, in the page's other forms too.
  for (const { form: other, name } of filters().filter(isEdited)) {
    if (!other || other === form || actionOf(other) !== action) continue;
    query.delete(name);
    for (const value of fields(other).getAll(name)) query.append(name, value);
  }
  const filled = new URLSearchParams([...query].filter(([, value]) => value));
  return filled.size ? `${action}?${filled}` : action;
}

let typing = 0;

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  clearTimeout(typing);
  notify();
  if ((submitter?.getAttribute("formmethod") ?? form.getAttribute("method")) === "post") return void change(form, submitter);
  if (actionOf(form, submitter) !== location.pathname) return leave(destination(form, submitter));
  form.ariaBusy = "true";
  void navigate(destination(form, submitter), "pushState").then(() => (form.ariaBusy = null));
});

// The second half of a double click would close the dialog that the first opened, or press a button in it.
addEventListener("click", (event) => {
  if (event.detail > 1 && within(event, "[popovertarget], [popover] button")) event.preventDefault();
});

addEventListener("input", (event) => {
  const control = within(event, ":is(select, [type=search], [type=checkbox]):is([data-instant], [data-instant] *)");
  const form = /** @type {HTMLInputElement | null} */ (control)?.form;
  if (!control || !form) return;
  clearTimeout(typing);
  const apply = () => navigate(destination(form, null), "replaceState", control);
  typing = setTimeout(apply, control.matches("[type=search]") ? TYPING_MS : 0);
});

addEventListener("keydown", (event) => {
  const sends = event.ctrlKey || event.metaKey ? "input, select, textarea" : "fieldset :is(input, select)";
  if (event.key === "Enter" && !event.isComposing && within(event, sends)) {
    // Browsers would press the form's first button, which may belong to another of its parts.
    const part = within(event, "fieldset, form");
    event.preventDefault();
    part?.closest("form")?.requestSubmit(find("button:not([type=button])", part));
  } else if (event.key === "/" && !within(event, "input, textarea, select") && find("[type=search]")) {
    event.preventDefault();
    find("[type=search]")?.focus();
  }
});

// After Back, a browser would fill filters with what they held last, whatever the address says.
onUpdate(() => {
  for (const control of filters()) control.setAttribute("autocomplete", "off");
});
