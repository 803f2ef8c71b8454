// The message at the foot of the window.

import { find, within } from "./dom.js";

const CARRIED = "notice";

/** Shows a message, or hides the last one. @param {string} [message] */
export function notify(message) {
  const notice = find("#notice");
  notice?.hidePopover();
  if (!notice || !message) return;
  notice.textContent = message;
  notice.showPopover();
}

/** Has the next page show a message. @param {string} message */
export function notifyOnArrival(message) {
  sessionStorage.setItem(CARRIED, message);
}

notify(sessionStorage.getItem(CARRIED) ?? "");
sessionStorage.removeItem(CARRIED);

// The second half of a double click is no sign that the message has been read.
addEventListener("click", (event) => event.detail < 2 && !within(event, "#notice") && notify());
addEventListener("input", () => notify());
addEventListener("keydown", (event) => event.key === "Escape" && notify());
