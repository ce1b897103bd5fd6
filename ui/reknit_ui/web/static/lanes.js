import { byId, h, seconds } from "./dom.js";

const POINTS = ["fault", "barrier", "checkpoint"];
const ROOM = { span: 8, point: 18 }; // the pixels of each that nothing else may cover

export function drawLanes(timeline, setup, goTo) {
  const points = timeline.spans.filter((span) => POINTS.includes(span.shape));
  const tracks = setup.lanes.flatMap((lane) => [
    { lane, kind: "span", spans: timeline.spans.filter((span) => span.lane === lane && !points.includes(span)) },
    ...(lane === points[0]?.lane ? [{ lane: "", kind: "point", spans: points }] : []),
  ]);
  const elements = tracks.map(({ kind }) => h(`.track.${kind}s`, h(".cursor")));
  const used = Object.entries(setup.marks).filter(([shape]) => timeline.spans.some((span) => span.shape === shape));
  const legend = used.map(([shape, mark]) => h("span", h(`b.key.${shape}`, mark), ` ${shape.replace("backoff", "back-off")}`));
  const axis = h(".axis.quiet", h("span", "0s"), h("span.legend", legend), h("span", seconds(timeline.length)));
  byId("lanes").replaceChildren(...tracks.flatMap(({ lane }, at) => [h("span.quiet", lane), elements[at]]), h("span"), axis);
  const scale = elements[0].clientWidth / timeline.length;
  tracks.forEach(({ kind, spans }, at) => {
    const inOrder = spans.toSorted((a, b) => a.start - b.start || a.step - b.step);
    const lefts = spread(inOrder.map((span) => span.start * scale), ROOM[kind], elements[0].clientWidth);
    elements[at].prepend(...inOrder.map((span, number) => {
      const element = h(`.${kind}.${span.shape}`, kind === "point" ? setup.marks[span.shape] : span.label);
      element.style.left = `${lefts[number]}px`;
      if (kind === "span") element.style.width = `${Math.max(span.end * scale - lefts[number], ROOM.span)}px`;
      element.title = span.label;
      element.addEventListener("mousedown", () => goTo(span.step));
      return element;
    }));
  });
}

export function moveCursor(time, timeline) {
  for (const cursor of byId("lanes").querySelectorAll(".cursor")) cursor.style.left = `${(100 * time) / timeline.length}%`;
}

/** Moves places apart, as little as it takes, until each has its room. */
function spread(places, room, width) {
  const gap = Math.min(room, width / places.length);
  let earliest = 0;
  const pushed = places.map((place) => (earliest = Math.max(place, earliest) + gap) - gap);
  return pushed.map((place, at) => Math.min(place, width - gap * (places.length - at) + gap / 2));
}
