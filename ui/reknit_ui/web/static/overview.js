// What recovery did for the turns of the list. Every figure is a link to the turns that it counts.

import { byId, h } from "./dom.js";
import { linkTo, place, remember } from "./place.js";
import { source } from "./source.js";

const RECOUNT_AFTER = 3000; // ms
const AXIS_LABEL_WIDTH = 170; // px, with the space beside it

export class OverviewView {
  #drawn = "";
  #query = null; // that the drawn figures are for
  #askedAt = 0;
  #asked = 0;

  constructor(setup) {
    this.setup = setup;
    byId("overview-filter").addEventListener("input", () => {
      remember({ filter: byId("overview-filter").value });
      this.#load();
    });
    for (const type of ["focusin", "pointerover"]) {
      byId("figures").addEventListener(type, ({ target }) => {
        if (byId("reading")) byId("reading").textContent = target.closest(".over-time a")?.title ?? "";
      });
    }
  }

  async show() {
    byId("overview-filter").value = place().filter ?? "";
    byId("title").textContent = this.setup.folder;
    this.#load();
  }

  async refresh() {
    if (Date.now() - this.#askedAt > RECOUNT_AFTER) await this.#load();
  }

  actions = {
    next_row: () => this.#move(".figures", 1),
    previous_row: () => this.#move(".figures", -1),
    next_event: () => this.#move("a", 1),
    previous_event: () => this.#move("a", -1),
    first: () => this.#links().at(0)?.focus(),
    last: () => this.#links().at(-1)?.focus(),
    search: () => byId("overview-filter").focus(),
    back: () => (location.hash = linkTo({ filter: place().filter })),
    overview: () => this.actions.back(),
  };

  /** The server counts a little for each request, so that it is never kept from the list for long. */
  async #load() {
    const [query, asked] = [byId("overview-filter").value.trim(), ++this.#asked];
    for (let isCounting = true; isCounting && place().view === "overview"; ) {
      this.#askedAt = Infinity;
      const overview = await source.overview(query);
      if (asked !== this.#asked) return;
      this.#askedAt = Date.now();
      isCounting = overview.is_counting;
      byId("overview-status").textContent = overview.error ?? "";
      // A half-typed filter keeps the last figures, and so does a recount. Nothing moves under a pressed button.
      const isKept = overview.error || (isCounting && query === this.#query) || byId("figures").matches(":active");
      if (!isKept) this.#draw(overview, query);
    }
  }

  #draw(overview, query) {
    if (JSON.stringify([overview, query]) === this.#drawn) return;
    this.#drawn = JSON.stringify([overview, query]);
    this.#query = overview.is_counting ? null : query;
    const focused = document.activeElement;
    byId("figures").replaceChildren(...(overview.message ? [h("p.empty", overview.message)] : this.#sections(overview)));
    this.#links().find((link) => link.href === focused.href && link.className === focused.className)?.focus({ preventScroll: true });
  }

  #links() {
    return [...byId("figures").querySelectorAll("a")];
  }

  #move(selector, by) {
    const stops = [...byId("figures").querySelectorAll(selector)].filter((each) => each.matches("a, :has(a)"));
    const at = stops.findIndex((each) => each.contains(document.activeElement));
    const next = stops[at < 0 ? 0 : at + by];
    (next?.querySelector("a") ?? next)?.focus();
  }

  #sections({ notice, headline, statuses, legend, meanings, charts: [overTime, ...others], tables }) {
    const keys = legend.map((cell) => h("span", h(`span.swatch.is-${cell.label}`), this.#labelled(cell), h("span.quiet", `: ${meanings[cell.label]}`)));
    return [
      notice && h("p.quiet", notice),
      h(".tiles.figures", headline.map((cell) => this.#figure(cell, ".tile.card", h("strong", cell.text), " ", h("span", cell.label)))),
      h(
        "section.card",
        h(".heading", h("h3", overTime.title), h("p.statuses.figures", statuses.map((cell) => this.#labelled(cell)))),
        h("p.outcomes.figures", keys),
        this.#overTime(overTime),
      ),
      h(".cards", others.map((chart) => this.#card(chart, this.#ranking(chart)))),
      h(".cards", tables.map((table) => this.#table(table))),
    ].filter(Boolean);
  }

  #figure(cell, classes, ...children) {
    if (!cell.term) return h(`span${classes}`, ...children);
    return Object.assign(h(`a${classes}`, ...children), { href: linkTo({ filter: `${this.#query} ${cell.term}`.trim() }) });
  }

  #labelled(cell) {
    return this.#figure(cell, "", `${cell.text} ${cell.label}`.trim());
  }

  #described(bar, cell, classes, ...children) {
    const words = `${bar.label}: ${cell.text} ${cell.label}`;
    return Object.assign(this.#figure(cell, classes, ...children), { title: words, ariaLabel: words });
  }

  #stack(bar, bars, dimension) {
    const stack = h(".stack");
    bar.parts.forEach((cell, at) => {
      if (!cell.term) return;
      stack.append(this.#described(bar, cell, `.is-${cell.label}`));
      stack.lastChild.style.flexGrow = bar.counts[at];
    });
    const turnsIn = ({ counts }) => counts.reduce((sum, count) => sum + count);
    stack.style[dimension] = `${(100 * turnsIn(bar)) / Math.max(...bars.map(turnsIn))}%`;
    return stack;
  }

  #overTime({ bars }) {
    const every = Math.ceil((bars.length * AXIS_LABEL_WIDTH) / innerWidth);
    const columns = bars.map((bar, at) => {
      const stack = this.#stack(bar, bars, "height");
      if (bar.total.term) stack.prepend(this.#described(bar, bar.total, bar.total.text.length > 2 ? ".total.long" : ".total", bar.total.text));
      return h(".period.figures", stack, at % every === 0 && h("span.when", bar.label));
    });
    return h("", h(".over-time", columns), Object.assign(h("p.quiet"), { id: "reading" }));
  }

  #ranking({ bars }) {
    const rows = bars.map((bar) => {
      const name = Object.assign(h("span.name", bar.label), { title: bar.label });
      return h(".rank.figures", name, h("", this.#stack(bar, bars, "width")), this.#described(bar, bar.total, "", bar.total.text));
    });
    return h(".ranking", rows);
  }

  #table(table) {
    const kinds = table.columns.map((_, at) => (table.rows.every((row) => row[at].is_figure) ? ".amount" : ""));
    const rows = table.rows.map((row) => h("tr.figures", row.map((cell, at) => h(`td${kinds[at]}`, this.#figure(cell, "", cell.text)))));
    const card = this.#card(table, h("table", h("tr", table.columns.map((name, at) => h(`th${kinds[at]}`, name))), rows));
    card.classList.toggle("whole-row", table.columns.length > 4);
    return card;
  }

  #card({ title, notes }, body) {
    return h("section.card", h("h3", title), body, notes.map((note) => h("p.quiet", note)));
  }
}
