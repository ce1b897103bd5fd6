// Where the data comes from: the server, or the page itself if it was exported.

export const embedded = JSON.parse(document.getElementById("recording")?.textContent ?? "null");

export async function call(route, query, options) {
  try {
    const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, options);
    return response.ok ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "Reknit is no longer running. Start it again, and open the address that it prints." };
  }
}

const withPolicy = (text) => ({ method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ text }) });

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
  drop: sendFile,
  draft: (name) => call("draft", { name }),
  rule: (name, step, action) => call("rule", { name, step, action }),
  whatIf: (name, profile, text, suppose) => call("what-if", { name, profile, suppose }, withPolicy(text)),
  survey: (name, text) => call("survey", { name }, withPolicy(text)),
  pin: (name, step, text) => call("pin", { name, step }, withPolicy(text)),
};

const exported = {
  live: false,
  setup: async () => ({ ...embedded.setup, only: embedded.trace.name }),
  trace: async () => embedded.trace,
  step: async (_, number) => embedded.details[number] ?? { error: "This page keeps only the ends of long runs of tokens." },
  whatIf: async (_, profile) => (Object.hasOwn(embedded.whatIf, profile) ? embedded.whatIf[profile] : { error: `This page holds no profile named \`${profile}\`.` }),
};

export const source = embedded ? exported : served;
