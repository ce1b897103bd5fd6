// Recorded text only ever becomes text nodes. Nothing in this program writes HTML.

export const byId = (id) => document.getElementById(id);

/** `h("span.quiet", "text")`. Children that are false or null are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function notify(message) {
  byId("notice").textContent = message ?? "";
  byId("notice").hidden = !message;
}

export const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(2)}s`;

export const badgeElement = ([text, tone]) => h(`span.badge.${tone}`, text);

export function rowElement(row) {
  const lines = row.lines.map((line) => h(".line", h("span.kind", line.kind), h(`span.${line.tone}`, line.text)));
  return h(".row", h("span.number", row.first), h(".lines", lines));
}

export function saveFile(name, text) {
  const link = Object.assign(h("a"), { href: URL.createObjectURL(new Blob([text])), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
