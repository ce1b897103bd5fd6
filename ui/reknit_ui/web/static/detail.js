import { byId, h } from "./dom.js";

const TABS = { rule: ruleTab, wire: wireTab, state: stateTab };

export function drawDetail(detail, chosen) {
  // Until a tab is chosen, show whichever has something to say.
  const tab = Object.hasOwn(TABS, chosen) ? chosen : detail.rulings?.length ? "rule" : "wire";
  for (const button of document.querySelectorAll("[data-tab]")) button.ariaPressed = button.dataset.tab === tab;
  byId("detail").replaceChildren(...(detail.error ? [h("p.empty", detail.error)] : TABS[tab](detail)));
  byId("detail").scrollTop = 0; // the rule that decided comes first
  byId("detail").dataset.step = detail.step;
}

function ruleTab(detail) {
  if (!detail.rulings.length) return [h("p.empty", "No rule ran at this step. Press d for the next decision.")];
  return detail.rulings.map((ruling) =>
    h(
      "article",
      h("h3", h("span.quiet", `${ruling.section} `), h("span.rule", ruling.rule), ` → ${ruling.outcome}`, h("span.source", ruling.source)),
      ruling.yaml && h("pre", ruling.yaml),
      whyNot(ruling.passed_over),
      termsElement(ruling.terms),
      fold("Facts", h("p.facts", ruling.facts)),
    ),
  );
}

export function termsElement(terms) {
  return terms.length > 0 && h("dl.terms", terms.map(({ word, meaning }) => h("div", h("dt", word), h("dd", meaning))));
}

function whyNot(passedOver) {
  const [near, rest] = [true, false].map((isNear) => passedOver.filter((each) => each.is_near === isNear));
  return [
    near.length > 0 && h(".near", h("h3", "Vetoed, or nearly acted"), reasonsTable(near)),
    rest.length > 0 && fold(`${rest.length} other ${rest.length > 1 ? "rules" : "rule"} did not match`, reasonsTable(rest)),
  ];
}

function reasonsTable(passedOver) {
  const rows = passedOver.map(({ rule, wanted, found }) =>
    h("tr", h("td", rule), h(wanted ? "td" : "td.warn", wanted && h(".quiet", `wants ${wanted}`), found)),
  );
  return h("table.why-not", rows);
}

function fold(summary, content) {
  return h("details", h("summary", summary), content);
}

function wireTab(detail) {
  const upstream = h("article", h("h3", detail.title), h("pre", detail.decoded || "(empty)"), detail.raw && [h("h3", "Raw"), h("pre", detail.raw)]);
  return [h(".pair", upstream, h("article", h("h3", "The host received"), h("pre", detail.host)))];
}

function stateTab(detail) {
  const rows = detail.state.map(({ name, value, changed }) =>
    h(changed ? "tr.changed" : "tr", h("td.quiet", name), h("td", value), h("td.warn", changed && "● changed")),
  );
  return [h("article", h("table.state", rows), termsElement(detail.state_terms))];
}
