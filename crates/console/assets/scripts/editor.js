// The editor: its verdict and graph follow the typing.

import { find, findAll, onUpdate, within } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { fields, TYPING_MS } from "./forms.js";
import { post } from "./server.js";
import { goToLine, indentAsTyped, numberLines } from "./typing.js";
import { show } from "./updates.js";

/** A review of a long text is costly to show, so it waits for a longer pause: a millisecond for this many characters. */
const CHARACTERS_PER_MS = 500;

/** Has the server review the text whenever the typing pauses. @param {HTMLFormElement} form @param {HTMLTextAreaElement} text */
function reviewAsTyped(form, text) {
  let [timer, request] = [0, new AbortController()];
  const review = async () => {
    const { signal } = request;
    const answer = await post(form.dataset.preview ?? "", fields(form), signal);
    if (!signal.aborted && show(answer)) form.classList.remove("unreviewed");
  };
  form.addEventListener("input", (event) => {
    if (within(event, "fieldset")) return;
    // These describe an earlier text.
    for (const answer of findAll("#difference, #tried")) answer.replaceChildren();
    form.classList.add("unreviewed");
    request.abort();
    request = new AbortController();
    clearTimeout(timer);
    timer = setTimeout(review, Math.max(TYPING_MS, text.textLength / CHARACTERS_PER_MS));
  });
}

/** @param {HTMLTextAreaElement} text @param {HTMLElement} gutter */
function markLines(text, gutter) {
  // Of two problems on a line, the first gives the colour.
  const marks = () => new Map(findAll(".problems a").reverse().map((link) => [Number(link.dataset.line), link.className]));
  const draw = () => numberLines(text, gutter, marks());
  onUpdate(draw);
  text.addEventListener("input", draw);
  text.addEventListener("scroll", draw);
  addEventListener("resize", draw);
}

/** Opens the panel that tries a state. @param {string} state */
function offerTrial(state) {
  const name = find("#trial [name=state]");
  if (!(name instanceof HTMLInputElement)) return;
  name.value = state;
  find("#tried")?.replaceChildren();
  find("#trial")?.toggleAttribute("open", true);
  find("#trial textarea")?.focus();
}

const [form, text, gutter] = [find("form#editor"), find(".editor textarea"), find(".gutter")];
if (form instanceof HTMLFormElement && text instanceof HTMLTextAreaElement && gutter) {
  markLines(text, gutter);
  indentAsTyped(text);
  if (!text.readOnly) {
    reviewAsTyped(form, text);
    keepDraft(form);
    // A draft that has come back, or text that was typed before this script ran.
    if (text.value !== text.defaultValue) text.dispatchEvent(new Event("input", { bubbles: true }));
  }
  form.addEventListener("click", (event) => {
    const [line, state] = [within(event, "[data-line]"), within(event, ".sketch a")];
    if (event.defaultPrevented || !(line || state)) return;
    event.preventDefault();
    if (line) goToLine(text, Number(line.dataset.line));
    else offerTrial(new URLSearchParams(state?.getAttribute("href")?.split("?")[1]).get("state") ?? "");
  });
}
