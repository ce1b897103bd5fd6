import { byId, h, seconds } from "./dom.js";

const percent = (time, timeline) => `${(100 * time) / timeline.length}%`;

export function drawLanes(timeline, setup, goTo) {
  const lanes = setup.lanes.flatMap((lane) => {
    const spans = timeline.spans.filter((span) => span.lane === lane);
    return [h("span.quiet", lane), h(".track", spans.map((span) => spanElement(span, timeline, setup, goTo)), h(".cursor"))];
  });
  const used = Object.entries(setup.marks).filter(([shape]) => timeline.spans.some((span) => span.shape === shape));
  const legend = used.map(([shape, mark]) => h("span", h(`b.key.${shape}`, mark), ` ${shape.replace("backoff", "back-off")}`));
  const axis = h(".axis.quiet", h("span", "0s"), h("span.legend", legend), h("span", seconds(timeline.length)));
  byId("lanes").replaceChildren(...lanes, h("span"), axis);
}

export function moveCursor(time, timeline) {
  for (const cursor of byId("lanes").querySelectorAll(".cursor")) cursor.style.left = percent(time, timeline);
}

function spanElement(span, timeline, setup, goTo) {
  const isPoint = ["fault", "barrier", "checkpoint"].includes(span.shape);
  const element = h(`.${isPoint ? "point" : "span"}.${span.shape}`, isPoint ? setup.marks[span.shape] : span.label);
  element.style.left = percent(span.start, timeline);
  if (!isPoint) element.style.width = percent(span.end - span.start, timeline);
  element.title = span.label;
  element.addEventListener("click", () => goTo(span.step));
  return element;
}
