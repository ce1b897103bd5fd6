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
  #given = null; // the text as it was put in the box, which is as far as the browser's own undo goes
  #drafting = Promise.resolve();
  #isWriting = false; // rather than passing through with Tab
  #finding = null; // what the findings answer, or are about to

  /** `onChange` is called when there is another text to replay, and `onTyping` as soon as one is on its way. */
  constructor(onChange, onTyping) {
    this.onChange = onChange;
    this.#box.addEventListener("scroll", () => (byId("gutter").scrollTop = this.#box.scrollTop));
    this.#box.addEventListener("keydown", (event) => this.#onUndoKey(event));
    this.#box.addEventListener("keydown", (event) => this.#onTab(event));
    this.#box.addEventListener("blur", () => (this.#isWriting = false));
    this.#box.addEventListener("click", () => (this.#isWriting = true));
    this.#box.addEventListener("input", () => {
      keptEdits.type(this.text);
      this.#showHistory();
      this.#dropFindings();
      for (const button of byId("offers").querySelectorAll("button")) button.ariaPressed = false; // `do` may have been retyped
      onTyping();
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => byId("editor").checkVisibility() && onChange(), TYPING_PAUSE);
    });
    byId("download").addEventListener("click", () => this.#download());
    byId("start-over").addEventListener("click", () => this.#change(() => keptEdits.replace(null)));
  }

  get text() {
    return this.#box.value;
  }

  attach(name) {
    this.#name = name;
    this.#forget();
  }

  /** A scenario and a choice of actions are about one turn. */
  leaveTurn() {
    byId("offers").replaceChildren();
    if (this.#finding?.id === "pin") this.#dropFindings();
  }

  undo() {
    if (keptEdits.canUndo()) this.#change(keptEdits.undo);
  }

  redo() {
    if (keptEdits.canRedo()) this.#change(keptEdits.redo);
  }

  /** With no edit yet, the text is the recording's own policy. */
  load() {
    return (this.#loaded ??= this.#fill());
  }

  /** The rule joins the edit. With an action, the rule that this fault has already takes it. */
  draft(step, action = "") {
    const name = this.#name;
    this.#drafting = this.#drafting.finally(() => this.#addDraft(name, step, action)); // each builds on the last
  }

  async #addDraft(name, step, action) {
    const text = keptEdits.current();
    const drafted = await source.rule(name, step, action, text, keptEdits.drafts());
    if (name !== this.#name) return;
    if (text !== keptEdits.current()) return this.#addDraft(name, step, action); // more was typed meanwhile
    notify(drafted.error);
    if (drafted.error) return;
    const hadFocus = byId("offers").contains(document.activeElement);
    keptEdits.keepDrafts(drafted.earlier);
    this.#change(() => keptEdits.replace(drafted.text));
    const offers = drafted.offered.map((each) =>
      Object.assign(h("button", each), { ariaPressed: each === drafted.action, onclick: () => this.draft(drafted.step, each) }),
    );
    const vetoed = Object.entries(drafted.vetoed).map(([each, reason]) => h("p.quiet", `${each}: ${reason}`));
    byId("offers").replaceChildren(
      h(".bar", h("span.quiet", `${drafted.rule.id}: do`), offers),
      drafted.loss && h("p.quiet", drafted.loss),
      h("details", h("summary", "Not on offer"), vetoed),
    );
    if (hadFocus) offers[drafted.offered.indexOf(action)]?.focus();
  }

  survey() {
    this.#find("survey", "Replaying every recording…", source.survey, ({ lines }) => [h("pre", lines.join("\n"))]);
  }

  pin(step) {
    const ask = (name, text) => source.pin(name, step, text);
    this.#find("pin", "Writing the scenario…", ask, ({ turn, file, text, warning }) => [
      h("h3", `The scenario for turn ${turn}`),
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

  /** Until the text has come, there is nothing to type into. */
  async #fill() {
    const [name, kept] = [this.#name, keptEdits.current()];
    this.#box.readOnly = kept === null;
    this.#showHistory();
    const text = kept ?? (await source.draft(name)).text ?? "";
    if (name !== this.#name || kept !== keptEdits.current()) return;
    this.#box.readOnly = false;
    this.#put(text);
  }

  /** The caret goes to what has changed. */
  #put(text) {
    const old = this.text;
    this.#given = text;
    if (text === old) return;
    let same = 0;
    while (old[same] === text[same]) same++;
    this.#box.value = text;
    this.#box.setSelectionRange(same, same);
    const lines = (part) => part.split("\n").length;
    this.#box.scrollTop = (this.#box.scrollHeight * (lines(text.slice(0, same)) - 1)) / lines(text) - this.#box.clientHeight / 2;
  }

  /** If Tab left the box in mid-writing, what is typed next would run as commands. Escape leaves it. */
  #onTab(event) {
    if (event.key !== "Tab") this.#isWriting ||= event.key !== "Shift";
    else if (this.#isWriting) {
      event.preventDefault();
      if (!event.shiftKey && this.#box.selectionStart === this.#box.selectionEnd) document.execCommand("insertText", false, "  ");
    }
  }

  #onUndoKey(event) {
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
    const isRedo = key === "y" || (key === "z" && event.shiftKey);
    if (isRedo ? !keptEdits.canRedo() : key !== "z" || this.text !== this.#given) return;
    event.preventDefault();
    this[isRedo ? "redo" : "undo"]();
  }

  #showHistory() {
    [byId("undo").ariaDisabled, byId("redo").ariaDisabled] = [!keptEdits.canUndo(), !keptEdits.canRedo()];
  }

  #dropFindings() {
    this.#finding = null;
    byId("findings").replaceChildren();
  }

  #forget() {
    this.#loaded = null;
    byId("offers").replaceChildren();
    this.#dropFindings();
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
    const { text } = this;
    const { problems } = await source.whatIf(this.#name, EDITED, text, false);
    if (text !== this.text) return;
    notify(problems && `The downloaded policy has errors, and Reknit will refuse it. Line ${problems[0].line}: ${problems[0].message}`);
  }

  async #find(id, waiting, ask, draw) {
    if (this.#finding?.id === id && this.#finding.isAwaited) return;
    const finding = (this.#finding = { id, isAwaited: true });
    byId("findings").replaceChildren(h("p.quiet", waiting));
    await this.load();
    const found = await ask(this.#name, this.text);
    finding.isAwaited = false;
    if (finding !== this.#finding) return;
    const trouble = found.problems ? `${HAS_PROBLEMS}.` : found.error;
    byId("findings").replaceChildren(...(trouble ? [h("p.bad", trouble)] : draw(found)));
    byId("findings").scrollIntoView({ block: "nearest" });
  }
}
