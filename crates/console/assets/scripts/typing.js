// Makes a text box fit for code: line numbers, indentation, and a way to a line.

import { create } from "./dom.js";

const INDENT = "  ";

/** @param {HTMLTextAreaElement} text */
const lineHeight = (text) => parseFloat(getComputedStyle(text).lineHeight);

/**
 * Numbers the lines that are in view, so that a key costs the same in a text of any length.
 * @param {HTMLTextAreaElement} text @param {HTMLElement} gutter @param {Map<number, string>} classes by line
 */
export function numberLines(text, gutter, classes) {
  const height = lineHeight(text);
  const above = Math.max(0, Math.floor(text.scrollTop / height) - 1);
  const last = text.value.split("\n", above + Math.ceil(text.clientHeight / height) + 3).length;
  const rows = [];
  for (let line = above + 1; line <= last; line++) {
    rows.push(create("div", { textContent: String(line), className: classes.get(line) ?? "" }));
  }
  gutter.replaceChildren(...rows);
  gutter.scrollTo(0, text.scrollTop - above * height);
}

/** @param {HTMLTextAreaElement} text @param {number} line */
export function goToLine(text, line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTo(0, line * lineHeight(text) - text.clientHeight / 2);
}

/** Replaces the selection. No other way to do so keeps Undo working. @param {string} text */
const type = (text) => document.execCommand("insertText", false, text);

/** @param {HTMLTextAreaElement} text */
const lineStart = ({ value, selectionStart }) => (selectionStart && value.lastIndexOf("\n", selectionStart - 1) + 1);

/** Starts a line under the present one's text, or further in if that opens a block. @param {HTMLTextAreaElement} text */
function breakLine(text) {
  const before = text.value.slice(lineStart(text), text.selectionStart);
  // The fields of a YAML list's item line up after its dash.
  const margin = before.match(/^\s*(- (?=.*:(\s|$)))?/)?.[0].replace("-", " ") ?? "";
  type(`\n${margin}${/([{[:]|: [|>]-?)\s*$/.test(before) ? INDENT : ""}`);
}

/** Moves the selected lines in or out. @param {HTMLTextAreaElement} text @param {boolean} inwards */
function shiftLines(text, inwards) {
  const [start, end, isCaret] = [lineStart(text), text.selectionEnd, text.selectionStart === text.selectionEnd];
  if (isCaret && inwards) return void type(INDENT);
  const lines = text.value.slice(start, end);
  const shifted = inwards ? lines.replace(/^(?=.)/gm, INDENT) : lines.replace(/^( {1,2}|\t)/gm, "");
  if (shifted === lines) return;
  text.setSelectionRange(start, end);
  type(shifted);
  if (!isCaret) text.setSelectionRange(start, start + shifted.length);
}

/** Has Enter and Tab indent. After Escape, Tab leaves the box as it does elsewhere. @param {HTMLTextAreaElement} text */
export function indentAsTyped(text) {
  let isEscaping = false;
  text.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.key === "Shift") return;
    const indents = event.key === "Enter" || (event.key === "Tab" && !isEscaping);
    isEscaping = event.key === "Escape";
    if (!indents || text.readOnly) return;
    event.preventDefault();
    if (event.key === "Enter") breakLine(text);
    else shiftLines(text, !event.shiftKey);
  });
}
