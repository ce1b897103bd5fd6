import { byId, h, notify, rowElement, saveFile } from "./dom.js";
import { place, remember } from "./place.js";
import { source } from "./source.js";

const EDITED = "edited";
const TYPING_PAUSE = 150;
const HAS_PROBLEMS = "The policy has problems";

const named = (id, element) => Object.assign(element, { id });
const control = (id, label, onclick) => Object.assign(h("button", label), { id, onclick });

export class WhatIf {
  #name = null;
  #step = 0;
  #asked = 0;
  #timer = null;
  #loaded = null;
  #result = null; // the last good one, for every turn
  #shown = null;
  #drafted = null;

  constructor(setup) {
    const choices = [...setup.profiles, ...(source.live ? [EDITED] : [])];
    byId("profile").replaceChildren(...choices.map((name) => new Option(name === EDITED ? "my edit" : name, name)));
    byId("profile").addEventListener("change", () => this.choose(byId("profile").value));
    byId("edit").hidden = !source.live;
    byId("download").addEventListener("click", () => this.#download());
    byId("yaml").addEventListener("scroll", () => (byId("gutter").scrollTop = byId("yaml").scrollTop));
    byId("yaml").addEventListener("input", () => {
      this.#keep();
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.choose(EDITED), TYPING_PAUSE);
    });
    this.#addControls();
  }

  get isOpen() {
    return !byId("what-if").hidden;
  }

  /** An edit goes with the user from one recording to the next. */
  attach(name) {
    if (name !== this.#name) {
      [this.#name, this.#result, this.#drafted] = [name, null, null];
      byId("sides").replaceChildren();
      byId("offers").replaceChildren();
      this.#loaded = null;
    }
    byId("suppose").checked = Boolean(place().suppose);
    this.choose(place().profile);
  }

  select(step) {
    this.#step = step;
    if (this.isOpen && !byId("sides").classList.contains("stale")) this.#drawTurn();
  }

  async edit() {
    if (!source.live) return;
    await this.choose(EDITED);
    byId("yaml").focus();
  }

  async draft(action = "", step = this.#step) {
    if (!source.live) return notify("An exported page cannot draft a rule. Open the recording with `reknit web`.");
    const name = this.#name;
    const drafted = await source.rule(name, step, action);
    if (name !== this.#name) return;
    notify(drafted.error);
    if (drafted.error) return;
    this.#replace(drafted.text);
    this.#drafted = drafted.text;
    const offer = (each) => Object.assign(h("button", each), { ariaPressed: each === drafted.rule.do, onclick: () => this.draft(each, drafted.step) });
    const vetoed = Object.entries(drafted.vetoed).map(([each, reason]) => h("p.quiet", `${each}: ${reason}`));
    byId("offers").replaceChildren(h(".bar", h("span.quiet", "do"), drafted.offered.map(offer)), h("details", h("summary", "Not on offer"), vetoed));
    await this.choose(EDITED);
  }

  async choose(profile) {
    clearTimeout(this.#timer);
    remember({ profile });
    const asked = ++this.#asked;
    byId("what-if").hidden = !profile;
    byId("stepper").hidden = Boolean(profile);
    if (!profile) return;
    byId("profile").value = profile;
    byId("editor").hidden = byId("download").hidden = profile !== EDITED;
    if (profile === EDITED && source.live) await (this.#loaded ??= this.#load());
    const result = await source.whatIf(this.#name, profile, profile === EDITED ? byId("yaml").value : "", byId("suppose").checked);
    if (asked !== this.#asked) return;
    drawProblems(result.problems ?? []);
    byId("sides").classList.toggle("stale", !result.turns);
    byId("what-if-note").textContent = result.note ?? "";
    if (result.turns) {
      [this.#result, this.#shown] = [result, null];
      return this.#drawTurn();
    }
    byId("fates").replaceChildren();
    byId("headline").textContent = result.error ?? HAS_PROBLEMS + (this.#result ? ", so this is the last good result." : ".");
  }

  #addControls() {
    const suppose = Object.assign(h("input"), { id: "suppose", type: "checkbox" });
    suppose.addEventListener("change", () => {
      remember({ suppose: suppose.checked ? "yes" : null });
      this.choose(place().profile);
    });
    byId("headline").before(Object.assign(h("label.suppose", suppose, " Suppose the next attempt succeeds"), { hidden: !source.live }));
    byId("what-if").firstElementChild.after(h(".notes", byId("headline"), named("what-if-note", h("span.quiet")), named("fates", h(""))));
    const tools = h(
      ".bar",
      control("survey", "Try on all recordings", () => this.#survey()),
      control("pin", "Scenario", () => this.#pin()),
      control("start-over", "Start over", () => this.#startOver()),
      Object.assign(control("restore", "Restore my edit", () => this.#restore()), { hidden: true }),
    );
    byId("editor").prepend(named("offers", h("")));
    byId("editor").append(tools, Object.assign(named("findings", h("")), { role: "status" }));
    if (source.live) byId("stepper").querySelector("[data-action=what_if]").after(control("draft", "Draft a rule", () => this.draft()));
  }

  #drawTurn() {
    const turn = this.#result?.turns.findLast((each) => each.first <= this.#step) ?? this.#result?.turns[0];
    if (!turn || turn === this.#shown) return;
    this.#shown = turn;
    byId("headline").textContent = turn.headline;
    byId("fates").replaceChildren(...turn.rules.map(({ text, tone }) => h(`p.${tone}`, text)));
    byId("sides").replaceChildren(...turn.sides.map(sideElement));
  }

  async #load() {
    const name = this.#name;
    const text = sessionStorage.getItem("edit") ?? (await source.draft(name)).text ?? "";
    if (name === this.#name) byId("yaml").value = sessionStorage.getItem("edit") ?? text;
    byId("restore").hidden = !sessionStorage.getItem("replaced");
  }

  #keep() {
    sessionStorage.setItem("edit", byId("yaml").value);
    byId("findings").replaceChildren(); // they were about another text
  }

  /** What the user typed is set aside, never dropped. */
  #replace(text) {
    const typed = sessionStorage.getItem("edit");
    if (typed && typed !== this.#drafted && typed !== text) sessionStorage.setItem("replaced", typed);
    byId("restore").hidden = !sessionStorage.getItem("replaced");
    byId("offers").replaceChildren();
    byId("yaml").value = text;
    this.#keep();
  }

  #restore() {
    const text = sessionStorage.getItem("replaced");
    sessionStorage.removeItem("replaced");
    this.#replace(text);
    this.choose(EDITED);
  }

  async #startOver() {
    const { text, error } = await source.draft(this.#name);
    if (error) return notify(error);
    this.#replace(text);
    sessionStorage.removeItem("edit");
    this.choose(EDITED);
  }

  async #download() {
    const text = byId("yaml").value;
    saveFile("what-if.yaml", text);
    const { problems } = await source.whatIf(this.#name, EDITED, text, false);
    notify(problems && `The downloaded policy has errors, and Reknit will refuse it. Line ${problems[0].line}: ${problems[0].message}`);
  }

  #survey() {
    this.#find("survey", "Replaying every recording…", source.survey, ({ lines }) => [h("pre", lines.join("\n"))]);
  }

  #pin() {
    const ask = (name, text) => source.pin(name, this.#step, text);
    this.#find("pin", "Writing the scenario…", ask, ({ file, text, warning }) => [
      warning ? h("p.warn", warning) : h("p", `It passes with this edit and fails without. Save it beside what-if.yaml, and run: reknit test ${file}`),
      control("save-scenario", "Download the scenario", () => saveFile(file, text)),
      h("pre", text),
    ]);
  }

  async #find(id, waiting, ask, draw) {
    const text = byId("yaml").value;
    byId(id).disabled = true;
    byId("findings").replaceChildren(h("p.quiet", waiting));
    const found = await ask(this.#name, text);
    byId(id).disabled = false;
    if (text !== byId("yaml").value) return;
    const trouble = found.problems ? `${HAS_PROBLEMS}.` : found.error;
    byId("findings").replaceChildren(...(trouble ? [h("p.bad", trouble)] : draw(found)));
  }
}

function sideElement(side, index) {
  const badge = side.isAssumed ? h("span.badge.warn", `${side.status.text} (assumed)`) : h(`span.badge.${side.status.tone}`, side.status.text);
  const title = h("h3", h("span.quiet", index ? "what if " : "as recorded "), side.policy, badge);
  const reasons = side.whyNot.length > 0 && h("details", h("summary", "Why not the other rules"), side.whyNot.map((each) => h("p.quiet", each)));
  return h(".side", title, h("p", side.verdict), reasons, side.rows.map(rowElement));
}

function drawProblems(problems) {
  const numbers = byId("yaml").value.split("\n").map((_, index) => index + 1);
  const marked = (number) => problems.some((problem) => problem.line === number);
  byId("gutter").replaceChildren(...numbers.map((number) => h(marked(number) ? ".bad" : "", marked(number) ? `✗ ${number}` : number)));
  byId("gutter").scrollTop = byId("yaml").scrollTop;
  byId("problems").replaceChildren(
    ...problems.map(({ line, message, fix }) => h("p", h("b.bad", `Line ${line}: `), message, h(".quiet", fix))),
  );
}
