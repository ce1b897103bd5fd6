import { drawDetail, termsElement } from "./detail.js";
import { badgeElement, byId, h, notify, seconds } from "./dom.js";
import { drawLanes, moveCursor } from "./lanes.js";
import { linkTo, place, remember } from "./place.js";
import { Reading } from "./reading.js";
import { Rows } from "./rows.js";
import { breakpointsIn, idleBreakpoint, matchIn, patternOf, showMatch, stopsAt } from "./search.js";
import { source } from "./source.js";
import { WhatIf } from "./what-if.js";

const PLAY_INTERVAL = 350;

export class TraceView {
  #name = null;
  #trace = null;
  #step = 0;
  #turn = null;
  #time = 0;
  #player = null;
  #found = new Map(); // by a row's first step
  #isCutOff = false;

  constructor(setup) {
    this.setup = setup;
    this.whatIf = new WhatIf(setup);
    this.reading = new Reading((step) => this.goTo(step));
    this.rows = new Rows((step) => this.goTo(step), (element, row) => this.#decorate(element, row));
    byId("search").addEventListener("input", () => this.#search());
    byId("breakpoints").addEventListener("input", () => {
      this.#checkBreakpoints();
      this.rows.draw();
    });
    new ResizeObserver(() => this.#turn && this.#drawLanes()).observe(byId("lanes"));
    Object.assign(this.actions, this.whatIf.actions);
  }

  /** Returns whether the recording could be opened. */
  async show(name) {
    this.pause();
    const trace = await this.#fetch(name);
    if (name !== (place().recording ?? this.setup.only)) return false; // the address has moved on
    notify(trace.error ?? trace.warnings.join("; "));
    if (trace.error) return false;
    const { step, turn } = place();
    this.#name = name;
    this.#load(trace, { isSameRecording: false });
    byId("title").textContent = trace.name;
    byId("trace").hidden = false;
    this.whatIf.attach(name);
    const opening = (turn === "last" ? trace.turns.at(-1) : trace.turns[turn - 1]) ?? trace;
    this.goTo(Number.parseInt(step ?? opening.start, 10) || 0);
    return true;
  }

  /** A live turn is followed for as long as the selection stays on the last step. */
  async refresh() {
    const name = this.#name;
    const trace = await this.#fetch(name, this.#trace.version);
    if (name !== this.#name || byId("trace").hidden) return;
    if (trace.error || this.#isCutOff) notify(trace.error && `${trace.error.replace(/\.$/, "")}. What is shown here will not change.`);
    this.#isCutOff = Boolean(trace.error);
    if (trace.timeline) this.#runClock(trace.timeline);
    if (!trace.rows) return;
    const following = this.#step === this.#trace.steps - 1;
    this.#load(trace, { isSameRecording: true });
    if (following || this.#step >= trace.steps) await this.goTo(trace.steps - 1);
    else await this.#stay();
    await this.whatIf.replay();
  }

  async goTo(wanted) {
    const step = (this.#step = Math.min(Math.max(wanted, 0), this.#trace.steps - 1));
    remember({ recording: this.#name, step, turn: null });
    this.whatIf.select(step, this.#turnIndex());
    this.#drawTurn();
    this.#read();
    this.rows.select(step);
    const name = this.#name;
    const detail = await source.step(name, step);
    if (step !== this.#step || name !== this.#name) return;
    this.#time = detail.time ?? 0;
    this.#drawTurn();
    if (!byId("detail").hidden) drawDetail(detail, place().tab);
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
    ...this.#both("match", (row) => this.#found.has(row.first)),
    next_event: () => this.goTo(this.#step + 1),
    previous_event: () => this.goTo(this.#step - 1),
    next_turn: () => this.#seekTurn(1),
    previous_turn: () => this.#seekTurn(-1),
    first: () => this.goTo(0),
    last: () => this.goTo(Infinity),
    play: () => (this.#player ? this.pause() : this.#play()),
    search: () => this.#amongSteps(() => byId("search").focus()),
    breakpoints: () => this.#amongSteps(() => byId("breakpoints").focus()),
    show_rule: () => this.#showTab("rule"),
    show_wire: () => this.#showTab("wire"),
    show_state: () => this.#showTab("state"),
    show_conversation: () => this.#showTab("conversation"),
    show_request: () => this.#showTab("request"),
    unfold: () => this.reading.unfoldAll(),
    what_if: () => {
      if (!this.whatIf.isOpen) this.whatIf.choose(this.setup.profiles.find((name) => name !== this.#trace.policy));
      byId("profile").focus();
    },
    back: () => {
      if (this.whatIf.isOpen) this.whatIf.choose(null);
      else if (!this.setup.only) location.hash = linkTo({ filter: place().filter });
    },
  };

  /** The texts that only a search needs are left with the server until there is one. */
  #fetch(name, known = "") {
    return source.trace(name, known, byId("search").value !== "");
  }

  #load(trace, options) {
    [this.#trace, this.#turn] = [trace, null];
    this.#find();
    this.#checkBreakpoints();
    this.rows.load(trace.rows, options);
    this.reading.load(this.#name, options);
  }

  /** The recording has grown beyond the selected step. */
  async #stay() {
    this.#drawTurn();
    await this.#read();
  }

  #read() {
    const { first, last } = this.#trace.rows.findLast((row) => row.first <= this.#step);
    return this.reading.show(place().tab, this.#step, last, this.#found.has(first) ? byId("search").value : "");
  }

  /** A live turn gets longer even when nothing is recorded. */
  #runClock(timeline) {
    const live = Object.assign(this.#trace.turns.at(-1), { timeline });
    if (live === this.#turn) this.#drawLanes();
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

  #turnIndex() {
    return Math.max(0, this.#trace.turns.findLastIndex((turn) => turn.first <= this.#step));
  }

  #seekTurn(direction) {
    const turn = this.#trace.turns[this.#turnIndex() + direction];
    if (turn) this.goTo(turn.start);
  }

  #play() {
    byId("play").textContent = "Pause";
    this.#player = setInterval(() => {
      const row = !this.whatIf.isOpen && this.#seek(1, () => true);
      if (!row || this.#breaksAt(row)) this.pause();
    }, PLAY_INTERVAL);
  }

  /** What-if hides the steps, and a hidden field cannot take the keys that are meant for it. */
  #amongSteps(act) {
    if (this.whatIf.isOpen) this.whatIf.choose(null);
    act();
  }

  #showTab(tab) {
    remember({ tab });
    this.#amongSteps(() => this.goTo(this.#step));
  }

  #breaksAt(row) {
    return breakpointsIn(byId("breakpoints").value).some((word) => stopsAt(row, word));
  }

  #checkBreakpoints() {
    byId("idle-breakpoint").textContent = idleBreakpoint(this.#trace.rows, breakpointsIn(byId("breakpoints").value));
  }

  #decorate(element, row) {
    element.classList.toggle("breakpoint", this.#breaksAt(row));
    if (this.#found.has(row.first)) showMatch(element, this.#found.get(row.first), patternOf(byId("search").value));
  }

  #find() {
    const pattern = patternOf(byId("search").value);
    const matches = pattern ? this.#trace.rows.map((row) => [row.first, matchIn(row, pattern, this.setup.excerpt)]) : [];
    this.#found = new Map(matches.filter(([, lines]) => lines));
    byId("matches").textContent = pattern ? `${this.#found.size} found` : "";
  }

  async #search() {
    const words = byId("search").value;
    if (source.live && words && !this.#trace.searchable) await this.refresh();
    if (words !== byId("search").value) return;
    this.#find();
    this.rows.draw();
    const found = this.#trace.rows.filter((row) => this.#found.has(row.first));
    if (found.length) this.goTo((found.find((row) => row.last >= this.#step) ?? found[0]).first);
    else this.#read();
  }

  #drawTurn() {
    const { turns, steps } = this.#trace;
    const turn = turns[this.#turnIndex()];
    byId("position").textContent = `step ${this.#step} of ${steps - 1} · ${seconds(this.#time)}`;
    if (turn === this.#turn) return moveCursor(this.#time, turn.timeline);
    this.#turn = turn;
    byId("turn-buttons").hidden = turns.length === 1;
    byId("previous-turn").disabled = turn === turns[0];
    byId("next-turn").disabled = turn === turns.at(-1);
    for (const button of document.querySelectorAll("[data-action=draft]")) button.disabled = !turn.hasFault;
    byId("verdict").replaceChildren(
      h("p", badgeElement(turn.badge), h("span.quiet", turn.about)),
      h("p.sentence", turn.verdict),
      termsElement(turn.terms) || "",
    );
    this.#drawLanes();
  }

  #drawLanes() {
    drawLanes(this.#turn.timeline, this.setup, (step) => this.goTo(step));
    moveCursor(this.#time, this.#turn.timeline);
  }
}
