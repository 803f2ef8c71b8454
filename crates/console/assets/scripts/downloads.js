// Fetches a file before saving it, since a browser keeps the reason for a failed download to itself.

import { create, within } from "./dom.js";
import { notify } from "./notice.js";
import { read } from "./server.js";
import { show } from "./updates.js";

/** Time enough for the browser to have copied the file. */
const KEPT_MS = 60_000;

/** @param {HTMLAnchorElement} link */
async function download(link) {
  const response = await fetch(link.href);
  if (!response.ok) return void show(await read(response));
  const href = URL.createObjectURL(await response.blob());
  create("a", { href, download: link.download || link.pathname.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

addEventListener("click", async (event) => {
  const link = within(event, "a[download]");
  if (!(link instanceof HTMLAnchorElement)) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  await download(link).catch(() => notify("The file broke off before its end, so it was not saved."));
  link.ariaBusy = null;
});
