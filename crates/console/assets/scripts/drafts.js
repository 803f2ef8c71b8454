// Keeps the editor's unsaved work in this browser, until it is saved or discarded.

import { find } from "./dom.js";

/** `base` names the definition that the draft began as, so that a later save notices others' work. */
const KEPT = ["definition", "name", "express", "base"];
const PAUSE_MS = 500;

/** @param {HTMLFormElement} form */
export function keepDraft(form) {
  const key = `draft ${new URLSearchParams(location.search).get("arn") ?? ""}`;
  const controls = KEPT.flatMap((name) => /** @type {HTMLInputElement | null} */ (find(`[name=${name}]`, form)) ?? []);
  const [text] = controls;
  let [timer, isTouched, isAtRisk] = [0, false, false];

  /** @type {Record<string, string> | null} */
  const draft = JSON.parse(localStorage.getItem(key) ?? "null");
  if (draft && draft.definition !== text.defaultValue && text.value === text.defaultValue) {
    for (const control of controls) control.value = draft[control.name] ?? control.value;
    find("#restored")?.removeAttribute("hidden");
  }

  const store = () => {
    if (!isTouched) return;
    try {
      const values = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
      if (text.value === text.defaultValue) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(values));
      [isTouched, isAtRisk] = [false, false];
    } catch {
      // The browser's storage is full, so all that is left is to ask before leaving.
      isAtRisk = true;
    }
  };
  const forget = () => {
    [isTouched, isAtRisk] = [false, false];
    localStorage.removeItem(key);
  };

  form.addEventListener("input", () => {
    isTouched = true;
    clearTimeout(timer);
    timer = setTimeout(store, PAUSE_MS);
  });
  form.addEventListener("answered", (event) => /** @type {CustomEvent} */ (event).detail === "onward" && forget());
  find("#restored button")?.addEventListener("click", () => {
    forget();
    location.reload();
  });
  addEventListener("visibilitychange", store);
  addEventListener("beforeunload", (event) => {
    store();
    if (isAtRisk) event.preventDefault();
  });
}
