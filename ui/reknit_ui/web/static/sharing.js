import { byId, h, saveFile } from "./dom.js";
import { call } from "./source.js";

function exportChoice(title, about, checked, onChange) {
  const input = Object.assign(h("input"), { type: "radio", name: "export", checked, onchange: onChange });
  return h("label", input, h("strong", title), h("span.quiet", about));
}

function whatExportHolds({ error, kept }) {
  if (error) return [h("p.bad", error)];
  if (!kept) return [h("p.warn", "Anyone with this file can read every prompt, answer and tool result.")];
  const lists = Object.entries(kept).flatMap(([kind, texts]) => [h("h3", kind), h("ul", texts.map((text) => h("li", text)))]);
  return [h("p", lists.length ? "It still holds this text. Read it before you share the file." : "It holds no free text."), ...lists];
}

export function offerExport(name) {
  const stem = byId("title").textContent.replace(/\.[^.]*$/, "");
  const button = (selector, label, onclick) => Object.assign(h(selector, label), { onclick });
  const [holds, downloads] = [h(".holds"), h("span")];
  let latest;

  async function prepare(whole) {
    holds.replaceChildren(h("p.quiet", "Preparing…"));
    downloads.replaceChildren();
    const asked = (latest = call("export", { name, whole }));
    const made = await asked;
    if (asked !== latest) return; // the choice has changed since
    const save = (ending, text) => () => {
      saveFile(`${stem}${whole ? "" : ".scrubbed"}.${ending}`, text);
      dialog.close();
    };
    holds.replaceChildren(...whatExportHolds(made));
    if (made.transcript) downloads.append(button("button", "Download transcript", save("jsonl", made.transcript)));
    if (made.page) downloads.append(button("button.primary", "Download page", save("html", made.page)));
  }

  const dialog = h(
    "dialog.sharing",
    h("h2", "Export this recording"),
    exportChoice("Scrubbed", "No prompts, output or tool data. It replays to the same decisions.", true, () => prepare(false)),
    exportChoice("Everything", "The recording as it is, private text included.", false, () => prepare(true)),
    holds,
    h(".actions", button("button", "Cancel", () => dialog.close()), downloads),
  );
  dialog.ariaLabel = "Export";
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  prepare(false);
}
