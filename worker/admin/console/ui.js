// The pieces that pages are made of. Every string becomes a text node: nothing here parses HTML.

import { query } from "./api.js";
import { printable, relative } from "./format.js";

const SVG_TAGS = ["svg", "path"];

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : printable(String(child))));

/** h("a.badge.good", {href}, ...children). The attributes are optional; those named on* are listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** Replaces an element's content, and keeps the keyboard's place and the tables' scroll in it. */
export function fill(element, ...children) {
  const all = (selector) => [...element.querySelectorAll(selector)];
  const place = all("a, button").indexOf(document.activeElement);
  const name = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  const focused = place >= 0 && name(document.activeElement);
  const scrolls = all(".scroll").map((table) => table.scrollLeft);
  element.replaceChildren(...nodes(children));
  all(".scroll").forEach((table, index) => (table.scrollLeft = scrolls[index] ?? 0));
  if (focused) all("a, button").find((control) => name(control) === focused)?.focus({ preventScroll: true });
}

export const address = (page, fields) => `#/${page}${query(fields)}`;
export const link = (page, fields, ...children) => h("a", { href: address(page, fields) }, children);
export const time = (at) => at && h("time", { datetime: at, title: at }, relative(at));
export const notice = (tone, ...children) => h(`div.notice.${tone}`, tone === "bad" ? { role: "alert" } : {}, children);
/** The worker's sentences put commands between backticks. */
export const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
export const empty = (title, hint) => h("div.empty", h("strong", title), hint);
export const heading = (title, hint, ...controls) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", hint)), h("div.row", controls));
export const card = (title, aside, ...children) => h("section.card", h("div.heading", h("h2", title), aside), children);

const TONES = {
  good: ["done", "closed", "approved", "active", "no"],
  bad: ["dead", "open", "stopped", "breaker", "failed", "denied", "crashes", "discard"],
  warn: ["review", "unknown", "half-open", "pause", "paused", "budget", "quota", "compensating", "conflict"],
  accent: ["running", "waiting", "cap", "rate", "approval", "event", "redrive", "retry", "recheck"],
};
export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "";
export const badge = (word, tone = toneOf(word)) => word && h(`span.badge.${tone}`, word);

export function gauge(share, tone = "accent") {
  const bar = h("i");
  bar.style.width = `${Math.round(100 * Math.max(0, Math.min(1, share)))}%`;
  return h(`span.gauge.${tone}`, { "aria-hidden": "true" }, bar);
}

/** Each column is [title, row => content, class]. */
export function table(columns, rows) {
  const cell = (tag, kind = "", ...children) => h(`${tag}.${kind}`, ...children);
  return h("div.scroll", { tabindex: 0 }, h("table",
    h("thead", h("tr", columns.map(([title, , kind]) => cell("th", kind, { scope: "col" }, title)))),
    h("tbody", rows.map((row) => h("tr", columns.map(([, content, kind]) => cell("td", kind, [content(row)])))))));
}

/** Leaves out the facts that have no value. */
export const facts = (values) =>
  h("dl", Object.entries(values).filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", name), h("dd", [value])]));

export const field = (title, control) => h("label", h("span", title), control);
export const input = (title, name, value, more) => field(title, h("input", { name, value, autocomplete: "off", ...more }));
export const choice = (title, name, value, options) =>
  field(title, h("select", { name }, options.map((option) => h("option", { value: option, selected: option === value }, option || "Any"))));
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));

/** A form whose fields become the page's address, so that what is seen can be linked to. */
export function search(page, verb, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const target = address(page, valuesOf(event.target));
    if (location.hash === target) dispatchEvent(new HashChangeEvent("hashchange"));
    location.hash = target;
  };
  return h("form.card.fields", { onsubmit, role: "search" }, fields, h("button", verb));
}

export function toast(tone, message) {
  const element = h(`div.notice.${tone}`, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 8000);
}

/** Asks, then runs `act` with the form's values. Resolves to its result, or to undefined if the person backs out. */
export function ask({ title, body, verb, fields = [], act }) {
  return new Promise((resolve) => {
    const problem = h("div", { hidden: true });
    const confirm = h("button.primary", verb);
    const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const onsubmit = async (event) => {
      event.preventDefault();
      confirm.disabled = cancel.disabled = true;
      try {
        resolve(await act(valuesOf(event.target)));
        dialog.close();
      } catch (error) {
        fill(problem, notice("bad", error.message));
        confirm.disabled = cancel.disabled = problem.hidden = false;
      }
    };
    const onclose = () => {
      dialog.remove();
      resolve(undefined);
    };
    const dialog = h("dialog", { "aria-label": title, onclose },
      h("form.stack", { onsubmit }, h("h2", title), body,
        input("Note for the audit log", "note", "", { maxlength: 250 }), fields, problem, h("div.row", cancel, confirm)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
