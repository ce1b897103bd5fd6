import { badgeElement, byId, h, notify, rowElement } from "./dom.js";
import { EDITED, Editor, HAS_PROBLEMS } from "./editor.js";
import { place, remember } from "./place.js";
import { source } from "./source.js";

/** The selected turn under a profile or under the user's edit, beside what really happened. */
export class WhatIf {
  #editor = new Editor(() => this.choose(EDITED), () => this.#outdate());
  #name = null;
  #step = 0;
  #turnIndex = 0;
  #asked = 0;
  #inputs = null; // all that the result depends on, but for the text of the edit
  #text = null; // which was last replayed
  #turns = null; // of the last good result from those inputs
  #shown = null;

  constructor(setup) {
    const edit = source.live ? [new Option("my edit", EDITED)] : [];
    byId("profile").replaceChildren(...setup.profiles.map((name) => new Option(name)), ...edit);
    byId("profile").addEventListener("change", () => this.choose(byId("profile").value));
    byId("suppose").addEventListener("change", () => {
      remember({ suppose: byId("suppose").checked ? "yes" : null });
      this.replay();
    });
  }

  /** An exported page only compares profiles. */
  actions = source.live && {
    draft: () => this.#editor.draft(this.#step),
    edit: () => this.#edit(),
    suppose: () => this.isOpen && byId("suppose").click(),
    survey: () => this.#hasEdit() && this.#editor.survey(),
    pin: () => this.#hasEdit() && this.#editor.pin(this.#step),
    undo: () => this.#hasEdit() && this.#editor.undo(),
    redo: () => this.#hasEdit() && this.#editor.redo(),
  };

  get isOpen() {
    return !byId("what-if").hidden;
  }

  attach(name) {
    this.#name = name;
    byId("suppose").checked = Boolean(place().suppose);
    this.#editor.attach(name);
    this.replay();
  }

  select(step, turnIndex) {
    if (turnIndex !== this.#turnIndex) this.#editor.leaveTurn();
    [this.#step, this.#turnIndex] = [step, turnIndex];
    if (this.isOpen) this.#drawTurn();
  }

  /** With null, what-if closes. */
  choose(profile) {
    remember({ profile });
    notify(null);
    if (!profile) document.activeElement.blur(); // a hidden control must not keep the keys
    return this.replay();
  }

  async replay() {
    const { profile } = place();
    const isEdit = profile === EDITED && source.live;
    const asked = ++this.#asked;
    byId("what-if").hidden = !profile;
    byId("stepper").hidden = byId("lanes").hidden = Boolean(profile);
    byId("editor").hidden = !isEdit;
    if (!profile) return;
    if (![...byId("profile").options].some((each) => each.value === profile)) byId("profile").add(new Option(profile)); // a combination
    byId("profile").value = profile;
    const inputs = JSON.stringify([this.#name, profile, byId("suppose").checked]);
    if (inputs !== this.#inputs) this.#clear(inputs);
    if (isEdit) await this.#editor.load();
    if (asked !== this.#asked) return;
    const text = isEdit ? this.#editor.text : "";
    if (text !== this.#text) this.#markStale();
    const result = await source.whatIf(this.#name, profile, text, byId("suppose").checked);
    if (asked !== this.#asked) return;
    this.#editor.showProblems(result.problems ?? []);
    [this.#turns, this.#text] = [result.turns ?? this.#turns, text];
    byId("what-if").classList.toggle("stale", !result.turns);
    byId("what-if-note").textContent = result.note ?? "";
    if (result.turns) return this.#drawTurn();
    byId("fates").replaceChildren();
    byId("headline").textContent = result.error ?? HAS_PROBLEMS + (this.#turns ? ", so this is the last good result." : ".");
  }

  /** The focus moves at once, or what is typed next would run as commands. */
  #edit() {
    this.choose(EDITED);
    byId("yaml").focus();
  }

  #outdate() {
    this.#asked++;
    this.#markStale();
  }

  #markStale() {
    byId("what-if").classList.add("stale");
    byId("headline").textContent = "Replaying…";
  }

  #clear(inputs) {
    [this.#inputs, this.#text, this.#turns, this.#shown] = [inputs, null, null, null];
    for (const id of ["sides", "fates", "what-if-note", "problems"]) byId(id).replaceChildren();
    this.#markStale();
  }

  #hasEdit() {
    const hasEdit = byId("editor").checkVisibility();
    notify(!hasEdit && this.isOpen ? "That needs an edit. Press c or e." : null);
    return hasEdit;
  }

  #drawTurn() {
    const turn = this.#turns?.[this.#turnIndex];
    if (turn !== this.#shown) byId("sides").replaceChildren(...(turn?.sides.map(sideElement) ?? []));
    this.#shown = turn;
    if (!turn || byId("what-if").classList.contains("stale")) return;
    byId("headline").textContent = turn.headline;
    byId("fates").replaceChildren(...turn.rules.map(({ text, tone }) => h(`p.${tone}`, text)));
  }
}

function sideElement(side, index) {
  const title = h("h3", h("span.quiet", index ? "what if " : "as recorded "), side.policy, badgeElement(side.badge));
  const reasons = side.why_not.length > 0 && h("details", h("summary", "Why not the other rules"), side.why_not.map((each) => h("p.quiet", each)));
  return h(".side", title, h("p", side.verdict), reasons, side.rows.map(([first, lines]) => rowElement({ first, lines })));
}
