// One dead letter or review item in full, and the way on to the next.

import { get } from "./api.js";
import { attemptTable } from "./attempts.js";
import { choicesFor, entryButton } from "./decide.js";
import { h } from "./dom.js";
import { count, textOf } from "./format.js";
import { effect } from "./queue.js";
import { address, badge, card, copyable, facts, heading, keys, link, muted, notice, prose, step, table, time, toast } from "./ui.js";

/** The job that has a conflict's id. Its payload is known only if it has an entry too. */
async function rivalOf(entry) {
  const story = await get("explain", { job: entry.job, tenant: entry.tenant, id: entry.id });
  const own = story.entries.findLast((each) => each.reason !== "conflict");
  return { story, entry: own && (await get(`${own.queue}/${own.entry}`)) };
}

/** An entry of the other queue moves the page there. */
async function find({ name, item, signal }) {
  const from = (queue) => get(`${queue}/${encodeURIComponent(item)}`);
  try {
    return await from(name);
  } catch (error) {
    if (error.status !== 404) throw error;
    const entry = await from(name === "dead" ? "review" : "dead");
    if (!signal.aborted) location.replace(address(`${entry.queue}/${entry.entry}`));
    return entry;
  }
}

async function load(visit) {
  const entry = await find(visit);
  return { entry, rival: entry.reason === "conflict" && (await rivalOf(entry).catch((error) => ({ error }))) };
}

/** The one after it within the filter, or else the oldest that is left. */
async function goToNext({ name, fields, session, signal }, entry) {
  const filter = { ...(session.role === "approver" && name === "review" && { reason: "approval" }), ...fields, limit: 20 };
  const pick = async (after) => (await get(name, { ...filter, after })).find((each) => each.entry !== entry.entry && !each.deciding);
  try {
    const next = (await pick(entry.cursor)) ?? (await pick());
    if (!next) toast("good", "No other entry is open here.");
    else if (!signal.aborted) location.hash = address(`${name}/${next.entry}`, fields);
  } catch (error) {
    toast("bad", error.message);
  }
}

const text = (value) => h("pre", { tabindex: 0 }, value || muted("(empty)"));
const valueOf = (entry) => entry.decoded ?? textOf(entry, "value");

const payload = (entry) =>
  card(entry.workflow ? "The run's input" : "Payload",
    h("div.row", entry.decoded !== undefined ? badge("decoded") : entry.value_hex && badge("not all text"), entry.masked && badge("masked")),
    h("div.pad.stack", text(valueOf(entry)),
      entry.masked && valueOf(entry) === "***" && h("small", "It is not valid JSON, so the masked fields could be anywhere and all of it is hidden."),
      facts({ Key: textOf(entry, "key"), "Not decoded": entry.undecoded })),
    entry.headers.length > 0 && table([["Header", (header) => textOf(header, "name"), "mono"], ["Value", (header) => textOf(header, "value"), "mono.wide"]], entry.headers, (header) => header.name));

const otherSide = ({ story, entry, error }) =>
  card("The job that has this id", story && story.state !== "none" && badge(story.state), h("div.pad.stack", error ? muted(`Not known: ${error.message}`) : [
    h("p", story.summary),
    facts({ Attempts: story.attempts || undefined, "First attempt": time(story.first_attempt), Error: story.error }),
    entry ? text(valueOf(entry)) : muted("Its payload is not known: of a job with no entry, only a fingerprint is kept."),
  ]));

function decision(entry) {
  const { action, by, at, note, to } = entry.decision;
  const changed = (name) => to && to[name] !== entry[name] && `${entry[name] || "(none)"} → ${to[name]}`;
  const changes = {
    "Job type": action !== "timeout" && changed("job"), Id: changed("id"), Tenant: changed("tenant"),
    Payload: entry.corrected !== undefined && text(textOf(entry, "corrected")), Output: entry.output !== undefined && text(textOf(entry, "output")),
  };
  return [
    notice("good", h("strong", entry.open ? "Being applied: " : "Closed: "), `${action} by ${by}, `, time(at), note && `. ${note}`),
    Object.values(changes).some(Boolean) && card(`${entry.output === undefined ? "Corrected" : "Given"} by ${by}`,
      to && link("lookup", to, "Follow the new job"), h("div.pad", facts(changes))),
  ];
}

function known(entry) {
  const operation = { job: entry.workflow ?? entry.job, tenant: entry.tenant, id: entry.id };
  return card("What is known", operation.job && operation.id && link("lookup", operation, "Follow this job"), h("div.pad", facts({
    Reason: badge(entry.reason),
    Effect: effect(entry),
    Error: entry.error,
    "Undoing because": entry.compensating,
    "Idempotency key": copyable("idempotency key", entry.idempotency_key),
    "Trace id": copyable("trace id", entry.trace_id),
    Attempts: entry.attempts,
    "Decided before": entry.redrives || undefined,
    "First attempt": time(entry.first_attempt),
    "Came here": time(entry.at),
    "Time limit": time(entry.expires),
    "Written to": entry.topic && entry.offset >= 0 && `${entry.topic}, partition ${entry.partition}, offset ${entry.offset}`,
    Entry: copyable("entry's name", entry.entry),
    History: link("audit", { entry: entry.entry }, "Its decisions"),
  })));
}

const holding = ({ behind }) =>
  notice("warn", "It holds back the later jobs of its key until it is settled or discarded. ",
    h("strong", behind === undefined ? "How many wait behind it is not known." : `${count(behind, "job waits", "jobs wait")} behind it.`));

function view(visit, { entry, rival }) {
  const { name, title, fields, refresh } = visit;
  const choices = choicesFor(entry);
  const after = (counted) => {
    refresh();
    if (counted && name === "review") goToNext(visit, entry);
  };
  return [
    h("div.heading.way", step(name, fields, "u", `← ${title}`), h("button.small", { onclick: () => goToNext(visit, entry), "aria-keyshortcuts": "j" }, "Next entry")),
    // Only a person who has looked can say what became of a job in doubt.
    heading(entry.id || "(no id)", [entry.workflow, entry.job, entry.tenant].filter(Boolean).join(" · "),
      choices.map((choice, index) => entryButton(entry, choice, index === 0 && choice.action !== "done", after))),
    entry.decision ? decision(entry) : notice(name === "dead" ? "bad" : "warn", entry.open ? prose(entry.why) : "It is closed, and the decision is no longer in the audit topic."),
    entry.holds_key && holding(entry),
    entry.barred && notice("accent", `You cannot approve this: ${entry.barred}.`),
    h("div.columns", rival ? [payload(entry), otherSide(rival), known(entry)] : [known(entry), payload(entry)],
      entry.outputs && card("Earlier steps' outputs", null, h("div.pad", text(textOf(entry, "outputs"))))),
    entry.history?.length > 0 && card("The last attempts", null, attemptTable(entry.history)),
    keys({ ...Object.fromEntries(choices.map(({ key, verb }) => [key, verb.toLowerCase()])), j: "next entry", u: "back to the list" }),
  ];
}

export const entry = { load, view };
