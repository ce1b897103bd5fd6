// Searches and breakpoints, as view/search.py and view/trace.py have them. An exported page has no server to ask.

import { h } from "./dom.js";

export const patternOf = (words) => (words ? new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i") : null);

/** The lines to add so that the match shows, or null if there is no match. */
export function matchIn(row, pattern, [before, after]) {
  if (row.lines.some(({ kind, text }) => pattern.test(`${kind} ${text}`))) return [];
  for (const [kind, text] of row.texts) {
    const found = pattern.exec(text);
    if (!found) continue;
    const [start, end] = [Math.max(0, found.index - before), found.index + found[0].length + after];
    return [{ kind, text: `${start ? "…" : ""}${text.slice(start, end).replaceAll("\n", "⏎")}${end < text.length ? "…" : ""}` }];
  }
  return null;
}

export function showMatch(element, lines, pattern) {
  element.classList.add("match");
  element.querySelector(".lines").append(...lines.map(({ kind, text }) => h(".line", h("span.kind", kind), h("span.quiet", text))));
  for (const span of element.querySelectorAll(".line > span")) span.replaceChildren(...marked(span.textContent, pattern));
}

export function marked(text, pattern) {
  const found = pattern?.exec(text);
  return found ? [text.slice(0, found.index), h("mark", found[0]), text.slice(found.index + found[0].length)] : [text];
}

export const breakpointsIn = (text) => text.toLowerCase().split(/[\s,]+/).filter(Boolean);

export const stopsAt = (row, word) => row.marks.some((mark) => word === mark || word === mark.slice(mark.indexOf(":") + 1));

export function idleBreakpoint(rows, words) {
  const word = words.find((each) => !rows.some((row) => stopsAt(row, each)));
  if (!word) return "";
  const alike = [...new Set(rows.flatMap((row) => row.marks))].filter((mark) => mark.startsWith(`${word.split(":")[0]}:`));
  const offer = alike.length ? `It has ${alike.sort().slice(0, 8).join(", ")}` : "Try kind:fault, class:NAME or rule:ID";
  return `Nothing in this recording stops at \`${word}\`. ${offer}`;
}
