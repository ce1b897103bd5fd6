import { byId, h, notify, rowElement } from "./dom.js";
import { EDITED, Editor, HAS_PROBLEMS } from "./editor.js";
import { place, remember } from "./place.js";
import { source } from "./source.js";

const NEEDS_A_SERVER = "An exported page only compares profiles. For more, open the recording with `reknit web`.";

/** The selected turn under a profile or under the user's edit, beside what really happened. */
export class WhatIf {
  #editor = new Editor(() => this.choose(EDITED));
  #name = null;
  #step = 0;
  #turnIndex = 0;
  #asked = 0;
  #turns = null; // of the last good result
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

  actions = {
    draft: () => (source.live ? this.#editor.draft(this.#step) : notify(NEEDS_A_SERVER)),
    edit: () => (source.live ? this.#edit() : notify(NEEDS_A_SERVER)),
    suppose: () => this.isOpen && source.live && byId("suppose").click(),
    survey: () => this.#hasEdit() && this.#editor.survey(),
    pin: () => this.#hasEdit() && this.#editor.pin(this.#step),
  };

  get isOpen() {
    return !byId("what-if").hidden;
  }

  attach(name) {
    [this.#name, this.#turns, this.#shown] = [name, null, null];
    for (const id of ["sides", "fates", "headline", "what-if-note"]) byId(id).replaceChildren();
    byId("suppose").checked = Boolean(place().suppose);
    this.#editor.attach(name);
    this.replay();
  }

  select(step, turnIndex) {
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
    if (isEdit) await this.#editor.load();
    const result = await source.whatIf(this.#name, profile, isEdit ? this.#editor.text : "", byId("suppose").checked);
    if (asked !== this.#asked) return;
    this.#editor.showProblems(result.problems ?? []);
    this.#turns = result.turns ?? this.#turns;
    byId("sides").classList.toggle("stale", !result.turns);
    byId("what-if-note").textContent = result.note ?? "";
    if (result.turns) return this.#drawTurn();
    byId("fates").replaceChildren();
    byId("headline").textContent = result.error ?? HAS_PROBLEMS + (this.#turns ? ", so this is the last good result." : ".");
  }

  async #edit() {
    await this.choose(EDITED);
    byId("yaml").focus();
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
    if (!turn || byId("sides").classList.contains("stale")) return;
    byId("headline").textContent = turn.headline;
    byId("fates").replaceChildren(...turn.rules.map(({ text, tone }) => h(`p.${tone}`, text)));
  }
}

function sideElement(side, index) {
  const badge = h(`span.badge.${side.status.tone}`, side.status.text);
  const title = h("h3", h("span.quiet", index ? "what if " : "as recorded "), side.policy, badge);
  const reasons = side.whyNot.length > 0 && h("details", h("summary", "Why not the other rules"), side.whyNot.map((each) => h("p.quiet", each)));
  return h(".side", title, h("p", side.verdict), reasons, side.rows.map(rowElement));
}
