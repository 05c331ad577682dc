// One job, or one run of a workflow step by step: what happened, and what it waits for.

import { get } from "./api.js";
import { badge, card, choice, empty, facts, fill, h, heading, input, link, notice, prose, search, time, toneOf } from "./ui.js";

const FOLLOW_MS = 1500;
const SETTLED = ["done", "rejected", "dropped"];

function story(operation) {
  const lines = (items, line) => items?.length > 0 && items.map((item) => h("div", line(item)));
  return [
    h("p", operation.summary),
    operation.state !== "none" && facts({
      "Held by": lines(operation.held, (sentence) => sentence),
      Attempts: operation.attempts,
      Redrives: operation.redrives || undefined,
      Error: operation.error,
      "First attempt": time(operation.first_attempt),
      Next: time(operation.due),
      "Idempotency key": h("code", operation.idempotency_key),
      Entries: lines(operation.entries, (entry) =>
        [link(`${entry.queue}/${entry.entry}`, {}, `${entry.queue}: ${entry.reason}`), entry.open ? " (open), " : " (closed), ", time(entry.at)]),
      Decisions: lines(operation.decisions, ({ action, by, at, note }) => [`${action} by ${by}, `, time(at), note && `: ${note}`]),
    }),
  ];
}

const step = (operation) =>
  h(`li.${toneOf(operation.state)}`,
    h("div.row", h("h3", operation.job), operation.state !== "none" && badge(operation.state), operation.compensation && h("small", "compensation")),
    story(operation));

const explanation = (answer) => [
  answer.redis_error && notice("bad", answer.redis_error),
  card(`${answer.workflow ?? answer.job} · ${answer.tenant} · ${answer.id}`, badge(answer.state),
    h("div.pad.stack", answer.steps ? h("p", answer.summary) : story(answer), answer.next && h("p.muted", prose(answer.next))),
    answer.steps && h("ol.steps", answer.steps.map(step))),
];

export async function lookup({ root, session, fields, signal }) {
  const result = h("div.stack", h("div.card", empty("Find one job", "Give its type and id, and its tenant if the type has tenants.")));
  fill(root,
    heading("Look up", "What happened to one job or workflow run, and what it waits for."),
    search("lookup", "Look up",
      choice("Job type or workflow", "job", fields.job, [...session.workflows, ...session.jobs.map((job) => job.name)]),
      input("Id", "id", fields.id, { required: true }), input("Tenant", "tenant", fields.tenant, { placeholder: "default" })),
    result);
  while (fields.id && !signal.aborted) {
    const answer = await get("explain", fields).catch((error) => fill(result, notice("bad", error.message)));
    if (answer) fill(result, explanation(answer));
    if (!answer || SETTLED.includes(answer.state)) return;
    await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
  }
}
