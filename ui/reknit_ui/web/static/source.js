// Where the data comes from: the server, or the page itself if it was exported.

import { patternOf } from "./search.js";

export const embedded = JSON.parse(document.getElementById("recording")?.textContent ?? "null");

export async function call(route, query, options) {
  try {
    const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, options);
    return response.ok ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "Reknit is no longer running. Start it again, and open the address that it prints." };
  }
}

const withPolicy = (text, more) => ({ method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ text, ...more }) });

async function sendFile(file) {
  try {
    await file.slice(0, 1).arrayBuffer(); // or the failure would look like a server that has gone
  } catch {
    return { error: `${file.name} cannot be read. If it is a folder, drop the files in it` };
  }
  return call("drop", { name: file.name }, { method: "POST", body: file });
}

const served = {
  live: true,
  setup: () => call("setup"),
  recordings: (query) => call("recordings", { query }),
  overview: (query) => call("overview", { query }),
  trace: (name, known, searchable) => call("trace", { name, known, searchable }),
  flights: (name = "") => call("flights", { name }),
  order: (turn, order, seen) => call("order", { turn, order, seen }, { method: "POST" }),
  step: (name, number) => call("step", { name, number }),
  outline: (name) => call("outline", { name }),
  conversation: (name, start, end) => call("conversation", { name, start, end }),
  match: (name, words, step) => call("match", { name, words, step }),
  request: (name, _, step, start, end) => call("request", { name, step, start, end }),
  drop: sendFile,
  draft: (name) => call("draft", { name }),
  rule: (name, step, action, text, earlier) => call("rule", { name, step, action }, withPolicy(text ?? "", { earlier })),
  whatIf: (name, profile, text, suppose) => call("what-if", { name, profile, suppose }, withPolicy(text)),
  survey: (name, text) => call("survey", { name }, withPolicy(text)),
  pin: (name, step, text) => call("pin", { name, step }, withPolicy(text)),
};

function windowOf(blocks, start, end) {
  const from = start < 0 ? Math.max(0, blocks.length + start) : start;
  return { total: blocks.length, start: from, blocks: blocks.slice(from, from + end - start) };
}

/** Each is spelt as stretches of the one before it. */
function requestOf(attempt) {
  const requests = embedded.reading.requests.slice(0, attempt + 1);
  const blocks = requests.reduce((before, { parts }) => parts.flatMap((part) => (Array.isArray(part) ? before.slice(...part) : part)), []);
  const titles = requests.at(-1).fields.flatMap(([name, length]) => (length ? Array.from({ length }, (_, at) => `${name}.${at}`) : name));
  return blocks.map((block, at) => ({ ...block, title: titles[at] }));
}

/** As view/conversation.py has it. */
function placeOfMatch(words, step) {
  const pattern = patternOf(words);
  const { blocks } = embedded.reading;
  const found = blocks.filter((block) => block.step <= step && pattern.test((block.stretches ?? []).map((each) => each.text).join("")));
  return found.length ? blocks.indexOf(found.reduce((best, each) => (each.step > best.step ? each : best))) : null;
}

const exported = {
  live: false,
  setup: async () => ({ ...embedded.setup, only: embedded.trace.name }),
  trace: async () => embedded.trace,
  step: async (_, number) => embedded.details[number] ?? { error: "This page keeps only the ends of long runs of tokens." },
  outline: async () => embedded.reading.outline,
  conversation: async (_, start, end) => windowOf(embedded.reading.blocks, start, end),
  match: async (_, words, step) => ({ place: placeOfMatch(words, step) }),
  request: async (_, attempt, __, start, end) => ({ about: embedded.reading.requests[attempt].about, ...windowOf(requestOf(attempt), start, end) }),
  whatIf: async (_, profile) => (Object.hasOwn(embedded.whatIf, profile) ? embedded.whatIf[profile] : { error: `This page holds no profile named \`${profile}\`.` }),
};

export const source = embedded ? exported : served;
