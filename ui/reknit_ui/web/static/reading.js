// The Conversation and Request tabs. Each draws a window of blocks, which grows as it is scrolled.

import { byId, h } from "./dom.js";
import { marked, patternOf } from "./search.js";
import { source } from "./source.js";

export class Reading {
  #pane = byId("blocks");
  #name = null;
  #outline = null;
  #list = null; // what is being read: its `key`, how to `fetch` from it, and the stretch that is drawn
  #opened = new Set(); // the places of blocks that were folded or unfolded by hand
  #isUnfolded = false;
  #latest = 0;
  #edges = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && each.target.click()), { root: this.#pane });

  constructor(goTo) {
    this.goTo = goTo;
  }

  /** A recording that has only grown keeps its place and its folds. */
  load(name, { isSameRecording }) {
    [this.#name, this.#outline] = [name, null];
    if (!isSameRecording) this.#list = null;
    else if (this.#list) this.#list.isStale = true;
  }

  /**
   * It takes the pane at once, or gives it up if the tab is not one of its own.
   * The step's row runs `through` another, and has `words` if a search found them there.
   */
  async show(tab, step, through, words) {
    const isOwn = tab === "conversation" || tab === "request";
    const call = ++this.#latest;
    [this.#pane.hidden, byId("detail").hidden] = [!isOwn, isOwn];
    if (!isOwn) return (this.#list = null);
    for (const button of document.querySelectorAll("[data-tab]")) button.ariaPressed = button.dataset.tab === tab;
    if (!this.#outline && !this.#list) this.#say("Reading…");
    const outline = await (this.#outline ??= source.outline(this.#name));
    const match = words && tab === "conversation" ? (await source.match(this.#name, words, through)).place : null;
    if (call !== this.#latest) return;
    if (outline.error) return this.#say(outline.error);
    const [said, place] = tab === "conversation" ? (outline.anchors.findLast(([from]) => from <= through) ?? outline.anchors[0]) : [];
    const attempt = outline.sent.findLastIndex((from) => from <= step);
    if (tab === "request" && attempt < 0) return this.#say("Nothing has been sent yet.");
    const fetch = tab === "conversation"
      ? (start, end) => source.conversation(this.#name, start, end)
      : (start, end) => source.request(this.#name, attempt, outline.sent[attempt], start, end);
    const key = tab === "conversation" ? tab : attempt;
    if (this.#list?.key !== key) {
      this.#list = { key, fetch, size: outline.window };
      this.#opened.clear();
    }
    const isMoved = this.#list.step !== step || this.#list.words !== words;
    const formerMatch = this.#list.match;
    Object.assign(this.#list, { said, step, words, match });
    for (const each of isMoved ? [formerMatch, match] : []) {
      this.#opened.delete(each);
      this.#blockAt(each)?.querySelector(".text")?.redraw();
    }
    if (tab === "conversation" && isMoved) await this.#reveal(match ?? place);
    else if (!this.#list.total) await this.#reveal(-1);
    else if (this.#list.isStale) await this.#draw(this.#list.start, this.#list.end + this.#list.size);
    if (call === this.#latest) this.#pane.dataset.step = step;
  }

  unfoldAll() {
    this.#isUnfolded = !this.#isUnfolded;
    this.#opened.clear();
    this.#keepingInPlace(this.#pane.querySelector(".selected"), () => {
      for (const text of this.#pane.querySelectorAll(".text:has(.fold)")) text.redraw();
    });
  }

  #say(message) {
    [this.#list, this.#outline] = [null, null];
    this.#pane.replaceChildren(h("p.empty", message));
  }

  /** A negative place counts from the end. */
  async #reveal(place) {
    const list = this.#list;
    const wanted = (list.wanted = {});
    if (list.isStale || !this.#blockAt(place) || !list.total) {
      await this.#draw(place < 0 ? -list.size : Math.max(0, place - list.size), place < 0 ? 0 : place + list.size);
    }
    if (list !== this.#list || wanted !== list.wanted) return;
    const block = this.#blockAt(place < 0 ? list.total + place : place);
    for (const each of this.#pane.querySelectorAll(".block")) each.classList.toggle("selected", Number(each.dataset.step) === list.said);
    // What led up to it matters more than what follows, so it sits low in the pane.
    const { clientHeight } = this.#pane;
    if (block) this.#pane.scrollTop = block.offsetTop - Math.max(40, clientHeight * 0.8 - block.offsetHeight);
    const mark = block?.querySelector("mark");
    if (mark) this.#pane.scrollTop += mark.getBoundingClientRect().top - this.#pane.getBoundingClientRect().top - clientHeight / 2;
  }

  #blockAt(place) {
    return this.#pane.querySelector(`[data-place="${place}"]`);
  }

  async #draw(from, to) {
    const list = this.#list;
    const { wanted } = list;
    const { error, about, total, start, blocks } = await list.fetch(from, to);
    if (list !== this.#list || wanted !== list.wanted) return;
    if (error) return this.#say(error);
    Object.assign(list, { total, start, end: start + blocks.length, isStale: false });
    const { scrollTop } = this.#pane;
    this.#edges.disconnect();
    this.#pane.replaceChildren(...[about && h("h3.about", about), this.#edge(-1), ...this.#elements(blocks, start), this.#edge(1)].filter(Boolean));
    this.#pane.scrollTop = scrollTop;
  }

  #edge(direction) {
    const list = this.#list;
    const left = direction < 0 ? list.start : list.total - list.end;
    if (!left) return null;
    const button = h("button.edge", `${left.toLocaleString("en")} ${direction < 0 ? "earlier" : "later"}`);
    button.addEventListener("click", async () => {
      const [from, to] = direction < 0 ? [Math.max(0, list.start - list.size), list.start] : [list.end, list.end + list.size];
      const { blocks } = await list.fetch(from, to);
      if (!button.isConnected || !blocks) return;
      Object.assign(list, direction < 0 ? { start: from } : { end: from + blocks.length });
      const added = [...this.#elements(blocks, from)];
      added.splice(direction < 0 ? 0 : added.length, 0, this.#edge(direction) ?? "");
      this.#keepingInPlace(direction < 0 && button.nextElementSibling, () => button.replaceWith(...added));
    });
    this.#edges.observe(button);
    return button;
  }

  #keepingInPlace(element, change) {
    const top = element?.offsetTop;
    change();
    if (element) this.#pane.scrollTop += element.offsetTop - top;
  }

  #elements(blocks, start) {
    return blocks.map((block, at) => {
      const title = h(block.step >= 0 ? `button.title.${block.tone}` : `span.title.${block.tone}`, block.title);
      if (block.step >= 0) Object.assign(title, { title: `Go to step ${block.step}`, onclick: () => this.goTo(block.step) });
      const note = block.note && h(block.leads_to >= 0 ? "button.note.leads" : "span.note", block.note);
      if (block.leads_to >= 0) note.onclick = () => this.#reveal(block.leads_to);
      const element = h(
        `section.block.is-${block.kind}`,
        h("p.head", title, note, block.pointed_at && h("span.note.bad", `◀ ${block.pointed_at}`)),
        block.stretches && this.#text(block.stretches, start + at),
        (block.attachments ?? []).map(attachmentElement),
      );
      Object.assign(element.dataset, { place: start + at, step: block.step, tone: block.tone });
      element.classList.toggle("unseen", Boolean(block.is_unseen));
      element.classList.toggle("pointed", Boolean(block.pointed_at));
      element.classList.toggle("selected", block.step === this.#list.said);
      return element;
    });
  }

  #text(stretches, place) {
    const text = h("div.text");
    const button = (label, isOpen) => {
      const onclick = () => {
        if (!this.#opened.delete(place)) this.#opened.add(place);
        text.redraw();
        text.querySelector(".fold").focus({ preventScroll: !isOpen });
      };
      return Object.assign(h("button.fold", label), { ariaExpanded: isOpen, onclick });
    };
    text.redraw = () => {
      const pattern = place === this.#list?.match ? patternOf(this.#list.words) : null;
      const folds = stretches.some((each) => each.more);
      const isOpen = folds && this.#opened.has(place) !== (this.#isUnfolded || Boolean(pattern));
      const parts = folds && !isOpen
        ? stretches.map((each) => (each.more ? button(`… ${each.more}`, false) : each.text))
        : marked(stretches.map((each) => each.text).join(""), pattern);
      text.replaceChildren(...parts, isOpen ? button("Fold", true) : "");
    };
    text.redraw();
    return text;
  }
}

/** `image` is data from the recording itself. An address is only ever a label. */
function attachmentElement({ label, image }) {
  const picture = image && Object.assign(h("img"), { src: image, alt: "", onerror: () => picture.replaceWith("It cannot be drawn.") });
  return h("figure", picture, h("figcaption", label));
}
