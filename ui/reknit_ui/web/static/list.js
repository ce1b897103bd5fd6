import { byId, h } from "./dom.js";
import { linkTo, place, remember } from "./place.js";
import { source } from "./source.js";

export class ListView {
  #rows = [];
  #drawn = "";
  #selected = null;

  constructor(setup) {
    this.setup = setup;
    byId("filter").addEventListener("input", () => {
      remember({ filter: byId("filter").value });
      this.refresh();
    });
  }

  async show() {
    byId("filter").value = place().filter ?? "";
    byId("title").textContent = this.setup.folder;
    await this.refresh();
  }

  async refresh() {
    const query = byId("filter").value;
    const listing = await source.recordings(query);
    if (query !== byId("filter").value) return;
    // A half-typed filter keeps the last results.
    byId("count").textContent = listing.error ?? `${listing.matching} of ${listing.total}`;
    if (listing.error || JSON.stringify(listing) === this.#drawn) return;
    this.#drawn = JSON.stringify(listing);
    this.#rows = listing.rows;
    const heading = h("tr", listing.columns.map((column) => h("th", column)));
    byId("recordings").replaceChildren(...(listing.rows.length ? [heading] : []), ...listing.rows.map((row) => this.#row(row)));
    byId("empty").hidden = listing.matching > 0 && listing.matching === listing.rows.length;
    byId("empty").textContent = listing.matching
      ? `These are the newest ${listing.rows.length}. Use the filter to reach older ones.`
      : listing.total
        ? "No recording matches. Try fewer terms."
        : "No recordings yet. Turns appear here as they pass through “reknit serve”. You can also drop a transcript, SSE, HAR or cassette file on this page.";
    this.#select(this.#position(), false);
  }

  actions = {
    next_row: () => this.#select(this.#position() + 1),
    previous_row: () => this.#select(this.#position() - 1),
    first: () => this.#select(0),
    last: () => this.#select(this.#rows.length - 1),
    search: () => byId("filter").focus(),
    open: () => this.#selected && this.#open(this.#selected),
  };

  #position() {
    return Math.max(0, this.#rows.findIndex((row) => row.name === this.#selected));
  }

  #select(position, scroll = true) {
    const index = Math.min(Math.max(position, 0), this.#rows.length - 1);
    this.#selected = this.#rows[index]?.name;
    byId("recordings").querySelectorAll("tr.recording").forEach((element, at) => {
      element.classList.toggle("selected", at === index);
      if (at === index && scroll) element.scrollIntoView({ block: "nearest" });
    });
  }

  #open(name) {
    location.hash = linkTo({ filter: place().filter, recording: name });
  }

  #row(row) {
    const cells = row.cells.map((cell, column) => h(column === 1 ? `td.${row.tone}` : "td", cell));
    const element = h("tr.recording", cells);
    element.title = row.name;
    element.addEventListener("click", () => this.#open(row.name));
    return element;
  }
}
