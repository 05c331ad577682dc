// The question before a change.

import { fill, h } from "./dom.js";
import { input, notice, toast, valuesOf } from "./ui.js";

const NO_ANSWER = [0, 502, 504];
const NOT_KNOWN = "The worker did not answer, so it is not known whether this took effect. It is safe to try again.";

addEventListener("hashchange", () => document.querySelector("dialog")?.close());

/** Asks, then runs `act` with the form's values. Resolves to its result, or to undefined if the person backs out. */
export function ask({ title, body, verb, fields = [], back = "Cancel", noted = true, act }) {
  return new Promise((resolve) => {
    const problem = h("div", { hidden: true });
    const confirm = h("button.primary", verb);
    const cancel = h("button", { type: "button", onclick: () => dialog.close() }, back);
    const onsubmit = async (event) => {
      event.preventDefault();
      confirm.disabled = true;
      cancel.textContent = "Close";
      try {
        resolve(await act(valuesOf(event.target)));
        dialog.close();
      } catch (error) {
        const message = NO_ANSWER.includes(error.status) ? NOT_KNOWN : error.message;
        fill(problem, notice("bad", message));
        confirm.disabled = problem.hidden = false;
        if (!dialog.isConnected) toast("bad", `${title}: ${message}`);
      }
    };
    // A change that is on its way is still reported.
    const onclose = () => {
      dialog.remove();
      if (!confirm.disabled) resolve(undefined);
    };
    const dialog = h("dialog", { "aria-label": title, onclose },
      h("form.stack", { onsubmit }, h("h2", title), body,
        noted && input("Note for the audit log", "note", "", { maxlength: 250 }), fields, problem, h("div.row", cancel, confirm)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
