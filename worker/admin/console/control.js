// Changes to one job that has no entry to decide on: cancelling it, and posting the result that it waits for.

import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { choice, field, toast } from "./ui.js";

const ANSWERS = {
  cancelled: ["good", "Cancelled."],
  "too late": ["bad", "Too late to cancel."],
  "not yet known": ["warn", "Whether it is cancelled is not yet known."],
};

/** `operation` is {job, id, tenant}, where the job may be a workflow. */
export function cancelButton(operation, isRun, after) {
  const verb = isRun ? "Cancel the run" : "Cancel the job";
  const onclick = async () => {
    const result = await ask({
      title: `${verb}: ${operation.id}`,
      body: [
        h("p", isRun ? "No later step starts, and each step that took effect is undone if it has a compensation." : "It is dropped, even if it has not been sent yet.", " This cannot be taken back."),
        h("p.muted", "A call that is running is not interrupted. If it takes effect, the cancellation comes too late.")],
      verb,
      back: "Keep it",
      act: (values) => post("cancel", { ...operation, ...values }),
    });
    if (!result) return;
    const [tone, sentence] = ANSWERS[result.answer];
    toast(tone, `${sentence} ${result.summary}`);
    after();
  };
  return h("button.danger", { onclick }, verb);
}

export function resultButton(operation, after) {
  const onclick = async () => {
    const result = await ask({
      title: `Post the result: ${operation.id}`,
      body: h("p", "The job ends as if its receiver had posted this. Do it only if you have seen how it ended."),
      verb: "Post",
      noted: false,
      fields: [choice("Outcome", "outcome", undefined, ["done", "rejected", "failed"]),
        field("Output, for later steps and results", h("textarea", { name: "output", rows: 4 }))],
      act: (values) => post("results", { ...operation, ...values }),
    });
    if (!result) return;
    toast("good", `Posted: ${result.summary}.`);
    after();
  };
  return h("button", { onclick }, "Post its result");
}
