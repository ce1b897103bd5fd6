import { byId, h, notify } from "./dom.js";
import { Flights } from "./flights.js";
import { ListView } from "./list.js";
import { OverviewView } from "./overview.js";
import { linkTo, place } from "./place.js";
import { offerExport } from "./sharing.js";
import { source } from "./source.js";
import { TraceView } from "./trace.js";

const POLL_INTERVAL = 700;
const KEY_NAMES = { ArrowDown: "down", ArrowUp: "up", ArrowLeft: "left", ArrowRight: "right", " ": "space" };
// A control that has the focus keeps the keys that work it.
const OWN_KEYS = {
  enter: "button, a, summary, input, select",
  space: "button, summary, input, select",
  up: "select, .scroll",
  down: "select, .scroll",
  home: "select",
  end: "select",
};

// The token is in a cookie by now, and should not travel with a copied link.
if (source.live) history.replaceState(null, "", location.pathname + location.hash);

const setup = await source.setup();
const views = { list: new ListView(setup), overview: new OverviewView(setup), trace: new TraceView(setup) };
const flights = new Flights(setup);
let current = null;
let routings = 0;

async function route() {
  const name = place().recording ?? setup.only;
  const routing = ++routings;
  current = null;
  notify(null);
  views.trace.pause();
  const opened = Boolean(name) && (await views.trace.show(name));
  if (routing !== routings) return;
  flights.follow(opened ? name : undefined);
  const shown = opened ? "trace" : place().view === "overview" ? "overview" : "list";
  for (const id of Object.keys(views)) byId(id).hidden = id !== shown;
  byId("home").href = linkTo({ filter: place().filter });
  byId("export").hidden = !opened || !source.live;
  if (routing !== routings) return;
  current = views[shown];
  const hints = setup.keys.filter((key) => key.hint && (key.action in current.actions || key.action === "help"));
  byId("hints").replaceChildren(...hints.map((key) => h(`span.hint-${key.action}`, h("kbd", key.keys[0]), ` ${key.hint}`)));
  if (!opened) await current.show(); // last, so that its controls work while it loads
}

function perform(action) {
  const handler = action === "help" ? () => byId("help").showModal() : (flights.actions[action] ?? current?.actions[action]);
  handler?.();
  return Boolean(handler);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const name = KEY_NAMES[event.key] ?? (event.key.length > 1 ? event.key.toLowerCase() : event.key);
  const { target } = event;
  if (target.matches("input:not([type=file], [type=checkbox]), textarea")) {
    if (name === "escape" || (name === "enter" && target.matches("input"))) {
      event.preventDefault();
      target.blur();
    }
    return;
  }
  if (name in OWN_KEYS && target.matches(OWN_KEYS[name])) return;
  if (perform(setup.keys.find((key) => key.keys.includes(name))?.action)) event.preventDefault();
}

/** One file opens, and several appear in the list. If none can be read, what was open stays. */
async function openFiles(files) {
  const results = [];
  for (const file of files) results.push(await source.drop(file));
  const names = results.flatMap(({ name }) => name ?? []);
  if (names.length) {
    setup.only = null;
    history.pushState(null, "", linkTo(names.length > 1 ? {} : { filter: place().filter, recording: names[0] }));
    await route();
  }
  notify(results.flatMap(({ error, warnings }) => error ?? warnings).join("; "));
}

/** Dragged text is left to the field that it lands in. */
function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") openFiles([...event.dataTransfer.files]);
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  if (source.live) localStorage.setItem("theme", root.dataset.theme);
}

async function poll(refresh) {
  if (!document.hidden && current) await refresh();
  setTimeout(poll, POLL_INTERVAL, refresh);
}

const isTaken = (key) => source.live || key.action === "help" || key.action in views.trace.actions;
const helpRows = setup.keys.filter(isTaken).map((key) => h("tr", h("td", key.keys.map((name) => h("kbd", name))), h("td", key.does)));
byId("help").append(h("h3", "Keys"), h("table", helpRows), h("p.quiet", "Escape closes this. Tab reaches every control."));
byId("help").addEventListener("click", () => byId("help").close());
byId("theme").addEventListener("click", toggleTheme);
byId("export").addEventListener("click", () => offerExport(place().recording));
for (const control of document.querySelectorAll(".served")) control.hidden = !source.live;
addEventListener("keydown", onKey);
addEventListener("hashchange", route);
addEventListener("click", (event) => perform(event.target.closest("[data-action]")?.dataset.action));
if (source.live) {
  if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
  byId("file").addEventListener("change", ({ target }) => {
    openFiles([...target.files]);
    target.value = ""; // so that the same file can be picked again
  });
  addEventListener("dragover", onDrag);
  addEventListener("drop", onDrag);
  poll(() => current.refresh());
  poll(() => flights.refresh());
}
await route();
