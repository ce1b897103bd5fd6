import { byId, h, notify, saveFile } from "./dom.js";
import { keptEdits } from "./kept-edits.js";
import { source } from "./source.js";

export const EDITED = "edited";
export const HAS_PROBLEMS = "The policy has problems";
const TYPING_PAUSE = 150;

/** The text of a policy, and what can be done with it. */
export class Editor {
  #box = byId("yaml");
  #name = null;
  #loaded = null;
  #timer = null;

  /** `onChange` is called when there is another text to replay. */
  constructor(onChange) {
    this.onChange = onChange;
    this.#box.addEventListener("scroll", () => (byId("gutter").scrollTop = this.#box.scrollTop));
    this.#box.addEventListener("input", () => {
      keptEdits.type(this.text);
      byId("findings").replaceChildren(); // they were about another text
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => byId("editor").checkVisibility() && onChange(), TYPING_PAUSE);
    });
    byId("download").addEventListener("click", () => this.#download());
    byId("start-over").addEventListener("click", () => this.#change(() => keptEdits.replace(null)));
    byId("restore").addEventListener("click", () => this.#change(() => keptEdits.restore()));
  }

  get text() {
    return this.#box.value;
  }

  attach(name) {
    this.#name = name;
    this.#forget();
  }

  /** With no edit yet, the text is the recording's own policy. */
  load() {
    return (this.#loaded ??= this.#fill());
  }

  async draft(step, action = "") {
    const name = this.#name;
    const drafted = await source.rule(name, step, action);
    if (name !== this.#name) return;
    notify(drafted.error);
    if (drafted.error) return;
    this.#change(() => keptEdits.replace(drafted.text));
    const offers = drafted.offered.map((each) =>
      Object.assign(h("button", each), { ariaPressed: each === drafted.action, onclick: () => this.draft(drafted.step, each) }),
    );
    const vetoed = Object.entries(drafted.vetoed).map(([each, reason]) => h("p.quiet", `${each}: ${reason}`));
    byId("offers").replaceChildren(h(".bar", h("span.quiet", "do"), offers), h("details", h("summary", "Not on offer"), vetoed));
  }

  survey() {
    this.#find("survey", "Replaying every recording…", source.survey, ({ lines }) => [h("pre", lines.join("\n"))]);
  }

  pin(step) {
    const ask = (name, text) => source.pin(name, step, text);
    this.#find("pin", "Writing the scenario…", ask, ({ file, text, warning }) => [
      warning ? h("p.warn", warning) : h("p", `It passes with this edit and fails without. Save it beside what-if.yaml, and run: reknit test ${file}`),
      Object.assign(h("button", "Download the scenario"), { id: "save-scenario", onclick: () => saveFile(file, text) }),
      h("pre", text),
    ]);
  }

  showProblems(problems) {
    const faulty = new Set(problems.map(({ line }) => line));
    const numbers = this.text.split("\n").map((_, index) => index + 1);
    byId("gutter").replaceChildren(...numbers.map((number) => (faulty.has(number) ? h(".bad", `✗ ${number}`) : h("div", number))));
    byId("gutter").scrollTop = this.#box.scrollTop;
    byId("problems").replaceChildren(...problems.map(({ line, message, fix }) => h("p", h("b.bad", `Line ${line}: `), message, h(".quiet", fix))));
  }

  async #fill() {
    const name = this.#name;
    const starting = keptEdits.current() === null ? await source.draft(name) : {};
    if (name === this.#name) this.#box.value = keptEdits.current() ?? starting.text ?? "";
    byId("restore").hidden = !keptEdits.canRestore();
  }

  #forget() {
    this.#loaded = null;
    byId("offers").replaceChildren();
    byId("findings").replaceChildren();
  }

  #change(changeKeptEdits) {
    changeKeptEdits();
    this.#forget();
    this.onChange();
  }

  async #download() {
    saveFile("what-if.yaml", this.text);
    clearTimeout(this.#timer); // it would wipe the warning below
    this.onChange();
    const { problems } = await source.whatIf(this.#name, EDITED, this.text, false);
    notify(problems && `The downloaded policy has errors, and Reknit will refuse it. Line ${problems[0].line}: ${problems[0].message}`);
  }

  async #find(id, waiting, ask, draw) {
    if (byId(id).disabled) return;
    const [name, text] = [this.#name, this.text];
    byId(id).disabled = true;
    byId("findings").replaceChildren(h("p.quiet", waiting));
    const found = await ask(name, text);
    byId(id).disabled = false;
    if (name !== this.#name || text !== this.text) return;
    const trouble = found.problems ? `${HAS_PROBLEMS}.` : found.error;
    byId("findings").replaceChildren(...(trouble ? [h("p.bad", trouble)] : draw(found)));
    byId("findings").scrollIntoView({ block: "nearest" });
  }
}
