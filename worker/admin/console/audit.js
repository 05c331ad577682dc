// Who decided what, and why.

import { get } from "./api.js";
import { badge, card, empty, fill, h, heading, link, table, time } from "./ui.js";

function subject(record) {
  if (record.entry && record.queue) return link(`${record.queue}/${record.entry}`, {}, record.id || record.entry);
  return record.entry ?? [record.kind, record.name].filter(Boolean).join(" ");
}

export async function audit({ root }) {
  const records = await get("audit", { limit: 200 });
  fill(root,
    heading("Audit", "Each decision is written here before it takes effect."),
    records.length === 0 ? h("div.card", empty("No decisions yet", "Redrives, resolutions and pauses will show here.")) : card("The latest", null, table([
      ["When", (record) => time(record.at)], ["Who", (record) => record.by], ["Action", (record) => badge(record.action)],
      ["What", subject], ["Note", (record) => record.note, "wide"]], records)));
}
