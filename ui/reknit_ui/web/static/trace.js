import { drawDetail } from "./detail.js";
import { byId, h, notify, rowElement, seconds } from "./dom.js";
import { drawLanes, moveCursor } from "./lanes.js";
import { linkTo, place, remember } from "./place.js";
import { source } from "./source.js";
import { WhatIf } from "./what-if.js";

const ROWS_AROUND = 150; // only those near the selection are in the document
const PLAY_INTERVAL = 350;

export class TraceView {
  #name = null;
  #trace = null;
  #step = 0;
  #turn = null;
  #time = 0;
  #window = [0, 0];
  #player = null;

  constructor(setup) {
    this.setup = setup;
    this.whatIf = new WhatIf(setup);
    byId("search").addEventListener("input", () => this.#search());
    byId("breakpoints").addEventListener("input", () => this.#drawRows());
  }

  /** Returns whether the recording could be opened. */
  async show(name) {
    this.pause();
    const trace = await source.trace(name);
    notify(trace.error ?? trace.warnings.join("; "));
    if (trace.error) return false;
    [this.#name, this.#trace, this.#turn, this.#window] = [name, trace, null, [0, 0]];
    byId("title").textContent = trace.name;
    byId("trace").hidden = false;
    this.whatIf.attach(name, trace);
    this.goTo(Number.parseInt(place().step ?? trace.start, 10) || 0);
    return true;
  }

  /** A live turn is followed for as long as the selection stays on the last step. */
  async refresh() {
    const name = this.#name;
    const trace = await source.trace(name, this.#trace.version);
    if (name !== this.#name || byId("trace").hidden) return;
    if (trace.timeline) this.#runClock(trace.timeline);
    if (!trace.rows) return;
    const following = this.#step === this.#trace.steps - 1;
    [this.#trace, this.#turn, this.#window] = [trace, null, [0, 0]];
    await this.goTo(following ? trace.steps - 1 : this.#step);
  }

  async goTo(wanted) {
    const step = (this.#step = Math.min(Math.max(wanted, 0), this.#trace.steps - 1));
    remember({ recording: this.#name, step });
    this.whatIf.select(step);
    this.#drawTurn();
    this.#selectRow();
    const detail = await source.step(this.#name, step);
    if (step !== this.#step) return;
    byId("position").textContent = `step ${step} of ${this.#trace.steps - 1} · ${seconds(detail.time ?? 0)}`;
    moveCursor((this.#time = detail.time ?? 0), this.#turn.timeline);
    drawDetail(detail, place().tab);
  }

  pause() {
    clearInterval(this.#player);
    this.#player = null;
    byId("play").textContent = "Play";
  }

  actions = {
    ...this.#both("row", () => true),
    ...this.#both("fault", (row) => row.marks.includes("kind:fault")),
    ...this.#both("decision", (row) => row.marks.includes("kind:decision")),
    ...this.#both("attempt", (row) => row.marks.includes("kind:attempt")),
    ...this.#both("match", (row) => this.#matches(row)),
    next_event: () => this.goTo(this.#step + 1),
    previous_event: () => this.goTo(this.#step - 1),
    first: () => this.goTo(0),
    last: () => this.goTo(Infinity),
    play: () => (this.#player ? this.pause() : this.#play()),
    search: () => byId("search").focus(),
    breakpoints: () => byId("breakpoints").focus(),
    show_rule: () => this.#showTab("rule"),
    show_wire: () => this.#showTab("wire"),
    show_state: () => this.#showTab("state"),
    draft: () => this.whatIf.draft(),
    edit: () => this.whatIf.edit(),
    what_if: () => {
      if (!this.whatIf.isOpen) this.whatIf.choose(this.setup.profiles.find((name) => name !== this.#trace.policy));
      byId("profile").focus();
    },
    back: () => {
      if (this.whatIf.isOpen) this.whatIf.choose(null);
      else if (!this.setup.only) location.hash = linkTo({ filter: place().filter });
    },
  };

  get name() {
    return this.#name;
  }

  /** A live turn gets longer even when nothing is recorded. */
  #runClock(timeline) {
    const live = Object.assign(this.#trace.turns.at(-1), { timeline });
    if (live !== this.#turn) return;
    drawLanes(timeline, this.setup, (step) => this.goTo(step));
    moveCursor(this.#time, timeline);
  }

  #both(name, wanted) {
    return { [`next_${name}`]: () => this.#seek(1, wanted), [`previous_${name}`]: () => this.#seek(-1, wanted) };
  }

  #seek(direction, wanted) {
    const { rows } = this.#trace;
    const row = direction > 0
      ? rows.find((each) => each.first > this.#step && wanted(each))
      : rows.findLast((each) => each.first < this.#step && wanted(each));
    if (row) this.goTo(row.first);
    return row;
  }

  #play() {
    byId("play").textContent = "Pause";
    this.#player = setInterval(() => {
      const row = this.#seek(1, () => true);
      if (!row || this.#breaksAt(row)) this.pause();
    }, PLAY_INTERVAL);
  }

  #showTab(tab) {
    remember({ tab });
    this.goTo(this.#step);
  }

  #matches(row) {
    const words = byId("search").value.toLowerCase();
    return words !== "" && row.words.includes(words);
  }

  #breaksAt(row) {
    const words = byId("breakpoints").value.toLowerCase().split(/[\s,]+/).filter(Boolean);
    return row.marks.some((mark) => words.includes(mark) || words.includes(mark.slice(mark.indexOf(":") + 1)));
  }

  #search() {
    const found = this.#trace.rows.filter((row) => this.#matches(row));
    byId("matches").textContent = byId("search").value ? `${found.length} found` : "";
    this.#drawRows();
    if (found.length) this.goTo((found.find((row) => row.last >= this.#step) ?? found[0]).first);
  }

  #drawTurn() {
    const { turns, policy } = this.#trace;
    const turn = turns.findLast((each) => each.first <= this.#step) ?? turns[0];
    if (turn === this.#turn) return;
    this.#turn = turn;
    const which = turns.length > 1 ? `turn ${turns.indexOf(turn) + 1} of ${turns.length} · ` : "";
    byId("verdict").replaceChildren(
      h("p", h(`span.badge.${turn.status.tone}`, turn.status.text), h("span.quiet", `${which}${turn.about} · policy ${policy}`)),
      h("p.sentence", turn.verdict),
    );
    drawLanes(turn.timeline, this.setup, (step) => this.goTo(step));
  }

  #selectRow() {
    const { rows } = this.#trace;
    const index = rows.findLastIndex((row) => row.first <= this.#step);
    const [from, to] = this.#window;
    if ((index <= from && from > 0) || (index >= to - 1 && to < rows.length)) {
      this.#window = [Math.max(0, index - ROWS_AROUND), Math.min(rows.length, index + ROWS_AROUND)];
      this.#drawRows();
    }
    this.#markSelection()?.scrollIntoView({ block: "nearest" });
  }

  #markSelection() {
    const elements = [...byId("rows").children];
    const selected = elements.findLast((element) => Number(element.dataset.first) <= this.#step);
    for (const element of elements) element.ariaSelected = element === selected;
    return selected;
  }

  #drawRows() {
    const elements = this.#trace.rows.slice(...this.#window).map((row) => {
      const element = Object.assign(rowElement(row), { role: "option" });
      element.dataset.first = row.first;
      element.classList.toggle("match", this.#matches(row));
      element.classList.toggle("breakpoint", this.#breaksAt(row));
      element.addEventListener("click", () => this.goTo(row.first));
      return element;
    });
    byId("rows").replaceChildren(...elements);
    this.#markSelection();
  }
}
