import { byId, h } from "./dom.js";
import { linkTo, place, remember } from "./place.js";
import { source } from "./source.js";

const CLICK_SLACK = 6; // pixels

export class ListView {
  #rows = [];
  #drawn = "";
  #selected = null;
  #pressed = null;

  constructor(setup) {
    this.setup = setup;
    byId("filter").addEventListener("input", () => {
      remember({ filter: byId("filter").value });
      this.refresh();
    });
    // A live turn can redraw or move the rows between a press and its release, and then the browser sends no click.
    addEventListener("pointerup", ({ clientX, clientY }) => {
      const pressed = this.#pressed;
      this.#pressed = null;
      if (pressed && Math.hypot(clientX - pressed.x, clientY - pressed.y) < CLICK_SLACK) this.#open(pressed.row);
    });
    addEventListener("pointercancel", () => (this.#pressed = null));
  }

  async show() {
    if (byId("filter").value !== (place().filter ?? "")) this.#clear(); // or a figure would seem to count these rows
    byId("filter").value = place().filter ?? "";
    byId("title").textContent = this.setup.folder;
    await this.refresh();
  }

  async refresh() {
    const query = byId("filter").value;
    const listing = await source.recordings(query);
    if (query !== byId("filter").value) return;
    // A half-typed filter keeps the last results.
    byId("count").textContent = listing.error ?? `${listing.matching} of ${listing.total} ${listing.total === 1 ? "turn" : "turns"}`;
    if (listing.error || JSON.stringify(listing) === this.#drawn) return;
    this.#drawn = JSON.stringify(listing);
    this.#rows = listing.rows;
    const columns = listing.columns.filter((column) => listing.rows.some((row) => row.cells[column]));
    byId("recordings").dataset.matched = [...new Set(listing.rows.flatMap((row) => row.matched))].join(" ");
    const heading = h("tr", columns.map((column) => h(`th.column-${column}`, column)));
    byId("recordings").replaceChildren(heading, ...listing.rows.map((row) => this.#row(row, columns)));
    byId("list-notice").hidden = !listing.notice;
    byId("list-notice").replaceChildren(...withCode(listing.notice));
    byId("empty").hidden = !listing.message;
    byId("empty").replaceChildren(...withCode(listing.message));
    if (!listing.total) byId("empty").append(" You can also drop a transcript, SSE, HAR or cassette file on this page.");
    this.#select(this.#position(), false);
  }

  actions = {
    next_row: () => this.#select(this.#position() + 1),
    previous_row: () => this.#select(this.#position() - 1),
    first: () => this.#select(0),
    last: () => this.#select(this.#rows.length - 1),
    search: () => byId("filter").focus(),
    overview: () => (location.hash = linkTo({ filter: withoutFigure(place().filter), view: "overview" })),
    open: () => this.#rows.length && this.#open(this.#rows[this.#position()]),
  };

  #clear() {
    [this.#rows, this.#drawn] = [[], ""];
    for (const id of ["recordings", "count"]) byId(id).replaceChildren();
  }

  #position() {
    return Math.max(0, this.#rows.findIndex((row) => row.key === this.#selected));
  }

  #select(position, scroll = true) {
    const index = Math.min(Math.max(position, 0), this.#rows.length - 1);
    this.#selected = this.#rows[index]?.key;
    byId("recordings").querySelectorAll("tr.recording").forEach((element, at) => {
      element.classList.toggle("selected", at === index);
      if (at === index && scroll) element.scrollIntoView({ block: "nearest" });
    });
  }

  #open(row) {
    this.#select(this.#rows.findIndex(({ key }) => key === row.key), false);
    location.hash = linkTo({ filter: place().filter, recording: row.name, turn: row.position });
  }

  #row(row, columns) {
    const cells = columns.map((column) => h(`td.column-${column}`, row.cells[column]));
    cells[columns.indexOf("status")].classList.add(row.tone);
    for (const column of row.matched) cells[columns.indexOf(column)].classList.add("matched");
    const element = h("tr.recording", cells);
    element.classList.toggle("ends-thread", row.ends_thread);
    element.title = [row.cells.prompt, [row.cells.host, row.cells.model, row.name].filter(Boolean).join(" · ")].join("\n");
    element.addEventListener("pointerdown", ({ button, clientX, clientY }) => {
      this.#pressed = button === 0 ? { row, x: clientX, y: clientY } : null;
    });
    element.addEventListener("click", () => this.#open(row));
    return element;
  }
}

/** From a figure's turns, the overview that had the figure is the one to go back to. */
const withoutFigure = (filter = "") => filter.replace(/(^| )counted:\S+( began:\S+)?$/, "");

function withCode(message) {
  return message.split("`").map((part, at) => (at % 2 ? h("code", part) : part));
}
