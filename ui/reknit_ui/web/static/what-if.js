import { byId, h, rowElement, saveFile } from "./dom.js";
import { place, remember } from "./place.js";
import { source } from "./source.js";

const EDITED = "edited";
const TYPING_PAUSE = 150;

export class WhatIf {
  #name = null;
  #asked = 0;
  #timer = null;
  #loaded = null;

  constructor(setup) {
    const choices = [...setup.profiles, ...(source.live ? [EDITED] : [])];
    byId("profile").replaceChildren(...choices.map((name) => new Option(name === EDITED ? "my edit" : name, name)));
    byId("profile").addEventListener("change", () => this.choose(byId("profile").value));
    byId("edit").hidden = !source.live;
    byId("download").addEventListener("click", () => saveFile("what-if.yaml", byId("yaml").value));
    byId("yaml").addEventListener("scroll", () => (byId("gutter").scrollTop = byId("yaml").scrollTop));
    byId("yaml").addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.choose(EDITED), TYPING_PAUSE);
    });
  }

  get isOpen() {
    return !byId("what-if").hidden;
  }

  attach(name) {
    if (name !== this.#name && source.live) this.#loaded = source.draft(name).then(({ text }) => (byId("yaml").value = text ?? ""));
    this.#name = name;
    this.choose(place().profile);
  }

  select(step) {
    this.step = step;
  }

  edit() {
    if (!source.live) return;
    this.choose(EDITED);
    byId("yaml").focus();
  }

  async choose(profile) {
    remember({ profile });
    byId("what-if").hidden = !profile;
    byId("stepper").hidden = Boolean(profile);
    if (!profile) return;
    byId("profile").value = profile;
    byId("editor").hidden = byId("download").hidden = profile !== EDITED;
    const asked = ++this.#asked;
    await this.#loaded;
    const result = await source.whatIf(this.#name, profile, profile === EDITED ? byId("yaml").value : "");
    if (asked !== this.#asked) return;
    drawProblems(result.problems ?? []);
    byId("headline").textContent = result.error ?? result.headline ?? "The policy has problems, so this is the last good result.";
    byId("sides").classList.toggle("stale", !result.sides);
    if (result.sides) byId("sides").replaceChildren(...result.sides.map(sideElement));
  }
}

function sideElement(side, index) {
  const title = h("h3", h("span.quiet", index ? "what if " : "as recorded "), side.policy, h(`span.badge.${side.status.tone}`, side.status.text));
  return h(".side", title, h("p", side.verdict), side.rows.map(rowElement));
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
