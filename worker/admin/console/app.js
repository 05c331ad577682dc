// The frame around the pages: signing in, the menu, the theme, and which page the address names.

import { get, token } from "./api.js";
import { audit } from "./audit.js";
import { entries } from "./entries.js";
import { number } from "./format.js";
import { lookup } from "./lookup.js";
import { overview } from "./overview.js";
import { beat, openEntries, pulse } from "./pulse.js";
import { schedules } from "./schedules.js";
import { address, badge, empty, fill, h, input, notice, valuesOf } from "./ui.js";

const PAGES = {
  overview: { title: "Overview", show: overview, icon: "M3 12h4l3-8 4 16 3-8h4" },
  dead: { title: "Dead letters", show: entries("dead"), tone: "bad", icon: "M3 6h18v13H3zM3 7l9 7 9-7" },
  review: { title: "Review", show: entries("review"), tone: "warn", icon: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5" },
  lookup: { title: "Look up", show: lookup, icon: "M4 10.5a6.5 6.5 0 1013 0 6.5 6.5 0 10-13 0M15.5 15.5L21 21" },
  schedules: { title: "Schedules", show: schedules, icon: "M3 12a9 9 0 1018 0 9 9 0 10-18 0M12 7v5l3 2" },
  audit: { title: "Audit", show: audit, icon: "M5 3h14v18H5zM9 8h6M9 12h6M9 16h3" },
};

const element = (id) => document.getElementById(id);
let session;
let leaving = new AbortController();

function place() {
  const [path, query] = location.hash.slice(2).split("?");
  const [name, item] = path.split("/");
  return { name: Object.hasOwn(PAGES, name) ? name : "overview", item, fields: Object.fromEntries(new URLSearchParams(query)) };
}

function drawMenu() {
  fill(element("nav"), Object.entries(PAGES).map(([name, page]) =>
    h("a", { href: address(name), "aria-current": name === place().name && "page" },
      h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: page.icon })), page.title,
      page.tone && openEntries(name) > 0 && badge(number(openEntries(name)), page.tone))));
}

const failure = (error, retry) => [notice("bad", error.message), h("div.row", h("button", { onclick: retry }, "Try again"))];

async function drawPage() {
  const { name, item, fields } = place();
  leaving.abort();
  leaving = new AbortController();
  // Each visit has a root of its own, so that a slow answer cannot draw over a later page.
  const root = h("div.stack", empty("Loading…"));
  element("main").replaceChildren(root);
  document.title = `${PAGES[name].title} · ${session.name} · penstock`;
  drawMenu();
  try {
    await PAGES[name].show({ root, session, item, fields, signal: leaving.signal, redraw: drawPage });
  } catch (error) {
    fill(root, h("h1", PAGES[name].title), failure(error, drawPage));
  }
}

function setTheme(theme) {
  if (!theme) return;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

function drawAccount() {
  const dark = () => (localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  const signOut = () => {
    token.set(null);
    location.reload();
  };
  fill(element("account"),
    h("small", `${session.user} · ${session.role}`),
    h("button", { onclick: () => setTheme(dark() ? "light" : "dark") }, "Theme"),
    token.get() && h("button", { onclick: signOut }, "Sign out"));
}

function drawSignIn(refused) {
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(valuesOf(event.target).token.trim());
    start();
  };
  const form = h("form.card.stack.sign-in", { onsubmit },
    h("h1", "Sign in"), h("p.muted", "Use one of the tokens under admin.tokens in the fleet's configuration."),
    input("Token", "token", "", { type: "password", required: true, pattern: "[ -~]+" }),
    refused && notice("bad", "That token is not known here."), h("button.primary", "Sign in"));
  fill(element("main"), form);
  form.elements.token.focus();
}

async function start() {
  try {
    session = await get("session");
  } catch (error) {
    if (error.status === 401) drawSignIn(token.get() !== null);
    else fill(element("main"), h("div.stack", failure(error, start)));
    return;
  }
  element("fleet").textContent = session.name;
  element("version").textContent = `penstock ${session.version}`;
  addEventListener("hashchange", () => {
    drawPage();
    element("main").focus({ preventScroll: true });
  });
  pulse.addEventListener("beat", drawMenu);
  drawAccount();
  drawPage();
  beat();
}

element("skip").addEventListener("click", () => element("main").focus());
setTheme(localStorage.getItem("theme"));
start();
