import { byId, h } from "./dom.js";
import { linkTo, place } from "./place.js";
import { source } from "./source.js";

/**
 * The turns in flight. Rows are changed in place, so that a button survives from the press to the release.
 * While the pointer or a question is on them, none goes and none changes its height.
 */
export class Flights {
  #rows = new Map();
  #recording;
  #isAsking = false;

  constructor(setup) {
    this.setup = setup.flights;
    byId("flights").addEventListener("pointerenter", () => this.#holdStill());
  }

  /** With a recording, only its turn is shown. The others go at once, or an order could reach one of them. */
  follow(recording) {
    this.#recording = recording;
    byId("receipt").textContent = "";
    for (const row of this.#rows.values()) if (row.parting || (recording && row.flight.recording !== recording)) this.#remove(row);
    this.#tidy();
  }

  async refresh() {
    const recording = this.#recording;
    const { rows = [], notices = [], partings = {}, error } = await source.flights(recording);
    if (recording !== this.#recording) return;
    byId("hung").textContent = error && this.#rows.size ? error : notices.join(" ");
    for (const flight of rows) this.#update(this.#rows.get(flight.id) ?? this.#add(flight), flight);
    for (const row of this.#rows.values()) {
      if (!rows.includes(row.flight)) this.#part(row, error ? this.setup.hung : (partings[row.flight.pid] ?? this.setup.gone));
    }
    this.#tidy();
  }

  actions = { retry: () => this.#press("retry"), give_up: () => this.#press("give_up") };

  /** Among several rows a key could hit the wrong turn, so then it only leads to a button. */
  #press(order) {
    const button = [...this.#rows.values()].map((row) => row.buttons[order]).find((each) => !each.disabled);
    button?.[this.#rows.size === 1 ? "click" : "focus"]();
  }

  get #isHeld() {
    return this.#isAsking || byId("flights").matches(":hover");
  }

  #holdStill() {
    for (const { body } of this.#rows.values()) body.style.height ||= `${body.getBoundingClientRect().height}px`;
  }

  #tidy() {
    if (!this.#isHeld) {
      for (const row of this.#rows.values()) {
        row.body.style.height = "";
        if (row.parting && Date.now() - row.seenAt > this.setup.keptFor[row.parting]) this.#remove(row);
      }
    }
    byId("flights").hidden = !this.#rows.size && !byId("hung").textContent;
    if (!this.#rows.size) byId("receipt").textContent = "";
    if (this.#isHeld) this.#holdStill();
  }

  #remove(row) {
    row.element.remove();
    this.#rows.delete(row.flight.id);
  }

  #add(flight) {
    const texts = { id: h("a"), who: h("b"), doing: h("span"), about: h("span.quiet"), prompt: h("p.prompt"), cause: h("p.cause") };
    const body = h(".flight", h("p.heading", texts.id, texts.who, texts.doing, texts.about), texts.prompt, texts.cause);
    const row = { texts, body, buttons: {} };
    for (const [order, label] of Object.entries(this.setup.orders)) {
      row.buttons[order] = h("button", label);
      // The second click of a pair would be an order for whatever the first one led to.
      row.buttons[order].addEventListener("click", (event) => event.detail > 1 || this.#give(row.flight, order));
    }
    row.element = h("tr", h("td", body), h("td", Object.values(row.buttons)));
    byId("turns").append(row.element);
    this.#rows.set(flight.id, row);
    return row;
  }

  #update(row, flight) {
    Object.assign(row, { flight, parting: null, seenAt: Date.now() });
    for (const [name, element] of Object.entries(row.texts)) if (element.textContent !== flight[name]) element.textContent = flight[name];
    row.texts.doing.className = flight.tone;
    row.texts.prompt.title = flight.prompt;
    if (flight.recording) row.texts.id.href = linkTo({ filter: place().filter, recording: flight.recording, turn: "last" });
    for (const [order, button] of Object.entries(row.buttons)) button.disabled = !(order in flight.orders);
  }

  #part(row, parting) {
    row.parting = row.texts.doing.textContent = parting;
    row.texts.doing.className = parting === this.setup.landed ? "quiet" : "bad";
    for (const button of Object.values(row.buttons)) button.disabled = true;
  }

  /** `flight` is the turn as it was shown at the click. The proxy refuses the order if it has moved on since. */
  async #give(flight, order) {
    if (order === "give_up" && !(await this.#confirmed(flight))) return;
    const { error, text = error, tone = "warn" } = await source.order(flight.id, order, flight.orders[order]);
    Object.assign(byId("receipt"), { textContent: text, className: tone });
    byId("flights").hidden = false;
  }

  async #confirmed(flight) {
    const [back, yes] = [h("button", "Go back"), Object.assign(h("button.bad", "Give up"), { value: "yes" })];
    const about = [flight.prompt && h("p", `“${flight.prompt}”`), h(`p.${flight.tone}`, flight.doing)];
    const form = Object.assign(h("form", h("h3", flight.question), about, h(".bar", back, yes)), { method: "dialog" });
    const dialog = Object.assign(h("dialog.question", form), { ariaLabel: flight.question });
    yes.addEventListener("click", (event) => event.detail > 1 && event.preventDefault()); // it may open under a double click
    document.body.append(dialog);
    this.#isAsking = true;
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve));
    this.#isAsking = false;
    dialog.remove();
    return dialog.returnValue === "yes";
  }
}
