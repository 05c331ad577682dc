// Decisions about dead letters and review items: the question first, then the change, then what came of it.

import { post } from "./api.js";
import { count } from "./format.js";
import { refresh } from "./pulse.js";
import { ask, h, input, notice, toast } from "./ui.js";

const ACTIONS = {
  redrive: ["Redrive", "Redrove", "It runs again with the same idempotency key. One that may have taken effect is settled first."],
  discard: ["Discard", "Discarded", "It is closed and will not run. This cannot be undone."],
  approved: ["Approve", "Approved", "The run goes on to its next step."],
  done: ["Mark done", "Marked done:", "You have seen that it took effect. It will not run again."],
  retry: ["Retry", "Retried", "You have seen that it had no effect. It runs again, without asking the reconciler."],
  recheck: ["Recheck", "Rechecked", "The reconciler is asked again."],
  rejected: ["Reject", "Rejected", "It ends as rejected. A workflow undoes its earlier steps."],
};
const RISKY = ["discard", "rejected"];

export const actionsOf = (queue) => (queue === "dead" ? ["redrive", "discard"] : ["approved", "done", "retry", "recheck", "rejected"]);

function report(action, result) {
  if (result.decided > 0) toast("good", `${ACTIONS[action][1]} ${count(result.decided, "entry", "entries")}.`);
  if (result.refused > 0) toast("warn", `${count(result.refused, "entry was", "entries were")} left: ${result.refusals[0].message}`);
  if (result.cancelled) toast("warn", "The worker stopped before the end. Do the same again to finish.");
  refresh();
}

const button = (action, label, onclick, primary) =>
  h(`button.${RISKY.includes(action) ? "danger" : primary ? "primary" : ""}`, { onclick }, label);

const corrections = () =>
  h("details", h("summary", "Correct it first"), h("div.stack",
    h("label", h("span", "New payload, in full"), h("textarea", { name: "payload", rows: 4 })),
    input("New id", "set_id"), input("New tenant", "set_tenant")));

export function entryButton(entry, action, primary, after) {
  const [verb, , meaning] = ACTIONS[action];
  return button(action, verb, async () => {
    const result = await ask({
      title: `${verb}: ${entry.id || entry.entry}`,
      body: h("p", meaning),
      verb,
      fields: ["redrive", "retry"].includes(action) && corrections(),
      act: async (values) => {
        const answer = await post(entry.queue, { action, entries: [entry.entry], ...values });
        if (answer.refusals?.[0]?.code === "unsuitable") throw new Error(answer.refusals[0].message);
        return answer;
      },
    });
    if (!result) return;
    report(action, result);
    after();
  }, primary);
}

export function bulkButton(queue, filter, action, after) {
  const [verb, , meaning] = ACTIONS[action];
  const request = { action, all: true, ...filter };
  return button(action, `${verb} all`, async () => {
    const plan = await post(queue, { ...request, dry_run: true }).catch((error) => toast("bad", error.message));
    if (!plan) return;
    if (plan.decided === 0) return toast("warn", plan.refusals?.[0]?.message ?? "No open entry matches.");
    const result = await ask({
      title: `${verb}: ${count(plan.decided, "entry", "entries")}`,
      body: [h("p", `For each: ${meaning}`), plan.unknown > 0 && notice("warn", `${count(plan.unknown, "entry", "entries")} may have taken effect.`)],
      verb,
      fields: input("At most this many a second", "rate", "", { type: "number", min: 1, placeholder: "no limit" }),
      // Entries that came after the dry run are left alone.
      act: (values) => post(queue, { until: plan.time, ...request, ...values }),
    });
    if (!result) return;
    report(action, result);
    after();
  });
}
