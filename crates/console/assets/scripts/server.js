// Asking the server, and telling apart what it can answer.

import { find, parse } from "./dom.js";

/**
 * @typedef {{kind: "html", html: Document}} Html A page, or parts of one that have ids.
 * @typedef {{kind: "onward", url: string, message: string}} Onward The page to go to.
 * @typedef {{kind: "refused", message: string}} Refused
 * @typedef {Html | Onward | Refused | {kind: "aborted"}} Answer
 */

export const UNREACHABLE = "The server does not answer. Is dandori still running?";

/** @param {string} url @param {RequestInit} [options] @returns {Promise<Answer>} */
export async function ask(url, options = {}) {
  try {
    const response = await fetch(url, options);
    if (response.redirected) return { kind: "onward", url: response.url, message: "" };
    return await read(response);
  } catch {
    return options.signal?.aborted ? { kind: "aborted" } : { kind: "refused", message: UNREACHABLE };
  }
}

/** @param {string} url @param {URLSearchParams} fields @param {AbortSignal} [signal] */
export function post(url, fields, signal) {
  // Escaping every space and quote would take a large definition over the limit of a request.
  const escape = (/** @type {string} */ text) => text.replace(/[%&+=]/g, encodeURIComponent);
  const body = [...fields].map((field) => field.map(escape).join("=")).join("&");
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  return ask(url, { method: "POST", headers, body, signal });
}

/** @param {Response} response @returns {Promise<Answer>} */
export async function read(response) {
  const text = await response.text();
  if (!response.headers.get("content-type")?.startsWith("text/html")) {
    return { kind: "refused", message: refusal(response, text) };
  }
  const html = parse(text);
  const message = find("#message", html)?.textContent;
  if (!message) return { kind: "html", html };
  const url = find("#onward", html)?.getAttribute("href");
  return url ? { kind: "onward", url, message } : { kind: "refused", message };
}

/** The message of a refusal that came from outside the console's routes. @param {Response} response @param {string} text */
function refusal({ status, statusText }, text) {
  if (status === 414 || status === 431) return "That is too long to fit in a page's address, so nothing was run.";
  try {
    return String(JSON.parse(text).message);
  } catch {
    return text.trim() || `The server answered ${status} ${statusText}.`;
  }
}
