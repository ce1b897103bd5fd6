import { byId, h, rowElement } from "./dom.js";

const ROWS_AT_A_TIME = 150; // a long recording has too many for one document
const NEAR_THE_EDGE = 600;

/** The list of events. It holds the rows near the selection, and takes in more as it is scrolled. */
export class Rows {
  #box = byId("rows");
  #rows = [];
  #from = 0;
  #to = 0;
  #step = 0;

  /** `decorate(element, row)` marks matches and breakpoints. */
  constructor(goTo, decorate) {
    this.decorate = decorate;
    // On the press, since a live turn may redraw the row before the button is released.
    this.#box.addEventListener("mousedown", ({ target }) => target.closest(".row") && goTo(Number(target.closest(".row").dataset.first)));
    this.#box.addEventListener("scroll", () => this.#grow());
  }

  load(rows, { isSameRecording }) {
    const heldTheEnd = this.#to >= this.#rows.length;
    this.#rows = rows;
    if (!isSameRecording) this.#from = this.#to = 0;
    else if (heldTheEnd) this.#to = Math.min(rows.length, this.#to + ROWS_AT_A_TIME);
    this.draw();
  }

  select(step) {
    this.#step = step;
    const index = this.#rows.findLastIndex((row) => row.first <= step);
    if (index < this.#from || index >= this.#to) {
      [this.#from, this.#to] = [Math.max(0, index - ROWS_AT_A_TIME), Math.min(this.#rows.length, index + ROWS_AT_A_TIME)];
      this.draw();
    }
    const { scrollTop } = byId("trace");
    this.#markSelection()?.scrollIntoView({ block: "nearest" });
    byId("trace").scrollTop = scrollTop; // in a narrow window the page scrolls too, which would hide the verdict
  }

  draw() {
    const { scrollTop } = this.#box;
    const elements = this.#rows.slice(this.#from, this.#to).map((row) => {
      const element = Object.assign(rowElement(row), { role: "option" });
      element.dataset.first = row.first;
      this.decorate(element, row);
      return element;
    });
    const more = (count, where) => (count > 0 ? [h("p.more.quiet", `${count.toLocaleString("en")} more ${where}`)] : []);
    this.#box.replaceChildren(...more(this.#from, "above"), ...elements, ...more(this.#rows.length - this.#to, "below"));
    this.#box.scrollTop = scrollTop;
    this.#markSelection();
  }

  #grow() {
    const { scrollTop, scrollHeight, clientHeight } = this.#box;
    if (this.#from > 0 && scrollTop < NEAR_THE_EDGE) {
      this.#from = Math.max(0, this.#from - ROWS_AT_A_TIME);
      this.draw();
      this.#box.scrollTop = scrollTop + this.#box.scrollHeight - scrollHeight;
    } else if (this.#to < this.#rows.length && scrollHeight - scrollTop - clientHeight < NEAR_THE_EDGE) {
      this.#to = Math.min(this.#rows.length, this.#to + ROWS_AT_A_TIME);
      this.draw();
    }
  }

  #markSelection() {
    const first = this.#rows.findLast((row) => row.first <= this.#step)?.first;
    for (const element of this.#box.querySelectorAll(".row")) element.ariaSelected = Number(element.dataset.first) === first;
    return this.#box.querySelector('[aria-selected="true"]');
  }
}
