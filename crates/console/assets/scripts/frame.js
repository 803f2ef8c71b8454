// The top bar.

import { find } from "./dom.js";
import { ask } from "./server.js";

const FRESHNESS_MS = 60_000;

/** Puts the age of the catalog's snapshot in the top bar. If there is none to tell, nothing shows. */
async function showFreshness() {
  const link = find("#freshness");
  if (!link || document.hidden) return;
  const answer = await ask(link.dataset.from ?? "");
  link.replaceChildren(...(answer.kind === "html" ? answer.html.body.childNodes : []));
  link.hidden = !link.firstChild;
}

void showFreshness();
addEventListener("visibilitychange", showFreshness);
setInterval(showFreshness, FRESHNESS_MS);

// Following this link would replace the address's fragment, which may hold ticked rows.
find(".skip")?.addEventListener("click", (event) => {
  event.preventDefault();
  find("main")?.focus();
});
