import { byId, notify, saveFile } from "./dom.js";
import { call } from "./source.js";

export async function offerExport(name) {
  const { page, error } = await call("export", { name });
  if (error) notify(error);
  else saveFile(`${byId("title").textContent.replace(/\.[^.]*$/, "")}.html`, page);
}
