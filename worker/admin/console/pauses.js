// The button that pauses or resumes something, for the whole fleet.

import { post } from "./api.js";
import { refresh } from "./pulse.js";
import { ask, h, toast } from "./ui.js";

export const describePause = ({ kind, name }) => (kind === "all" ? "the whole fleet" : `${kind} ${name}`);

export function pauseButton(session, pause, paused, after = refresh) {
  const verb = paused ? "Resume" : "Pause";
  const title = `${verb} ${describePause(pause)}`;
  const resumeText = pause.kind === "all" ? "This lifts every pause." : "Its waiting jobs start again, within their limits.";
  const onclick = async () => {
    const done = await ask({
      title: `${title}?`,
      body: h("p", paused ? resumeText : "Calls that are running finish, and no more start. Nothing is lost."),
      verb,
      act: (values) => post(verb.toLowerCase(), { ...pause, ...values }),
    });
    if (!done) return;
    toast("good", `${verb}d ${describePause(pause)}.`);
    after();
  };
  return session.role === "operator" && h("button", { onclick, "aria-label": title }, pause.kind === "all" ? `${verb} all` : verb);
}
