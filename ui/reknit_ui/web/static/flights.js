import { byId, h, notify } from "./dom.js";
import { linkTo, place } from "./place.js";
import { source } from "./source.js";

/** The turns in flight. Rows are changed in place, so that a button survives from the press to the release. */
export class Flights {
  #rows = new Map();
  #recording;

  constructor(setup) {
    this.orders = setup.orders;
  }

  /** With a recording, only its turn is shown. The others go at once, or an order could reach one of them. */
  follow(recording) {
    this.#recording = recording;
    const shown = [...this.#rows.values()].map((row) => row.flight);
    this.#draw(shown.filter((flight) => !recording || flight.recording === recording));
  }

  async refresh() {
    const recording = this.#recording;
    const { flights = [], notices = [] } = await source.flights(recording);
    if (recording !== this.#recording) return;
    byId("hung").textContent = notices.join(" ");
    this.#draw(flights);
  }

  #draw(flights) {
    byId("flights").hidden = !flights.length && !byId("hung").textContent;
    for (const [id, row] of this.#rows) {
      if (flights.some((flight) => flight.id === id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    for (const flight of flights) this.#update(this.#rows.get(flight.id) ?? this.#add(flight), flight);
  }

  // A key could hit the wrong turn or end one by a slip, so then it only leads to the button.
  actions = {
    retry: () => this.#button("retry")?.[this.#rows.size === 1 ? "click" : "focus"](),
    give_up: () => this.#button("give_up")?.focus(),
  };

  #button(order) {
    return [...this.#rows.values()].map((row) => row.buttons[order]).find((button) => !button.disabled);
  }

  #add(flight) {
    const row = { cells: flight.cells.map(() => h("td")), link: h("a"), buttons: {} };
    for (const [order, label] of Object.entries(this.orders)) {
      row.buttons[order] = h("button", label);
      row.buttons[order].addEventListener("click", () => this.#give(row.flight, order));
    }
    row.cells[0].append(row.link);
    row.element = h("tr", row.cells, h("td", Object.values(row.buttons)));
    byId("turns").append(row.element);
    this.#rows.set(flight.id, row);
    return row;
  }

  #update(row, flight) {
    row.flight = flight;
    [row.link, ...row.cells.slice(1)].forEach((element, at) => {
      if (element.textContent !== flight.cells[at]) element.textContent = flight.cells[at];
    });
    row.cells.at(-1).className = `doing ${flight.tone}`;
    row.element.title = flight.project;
    if (flight.recording) row.link.href = linkTo({ filter: place().filter, recording: flight.recording, turn: "last" });
    for (const [order, button] of Object.entries(row.buttons)) button.disabled = !(order in flight.orders);
  }

  async #give(flight, order) {
    const { error } = await source.order(flight.id, order, flight.orders[order]);
    notify(error && `Nothing was done: ${error}`);
  }
}
