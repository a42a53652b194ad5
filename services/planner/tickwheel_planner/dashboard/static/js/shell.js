// What surrounds every page: the navigation, the theme, and who is signed in.

import { own, send, setViewer, viewer } from "./api.js";
import { attentionLink } from "./attention.js";
import { h } from "./dom.js";
import { zone } from "./format.js";
import { togglePause } from "./live.js";
import { actionButton } from "./ui/actions.js";
import { icon } from "./ui/icons.js";
import { brand } from "./ui/widgets.js";

const SECTIONS = {
  Work: { "": "Overview", schedules: "Schedules", jobs: "Jobs", workflows: "Workflows", "dead-letters": "Dead letters" },
  Insight: { forecast: "Forecast", report: "Report" },
  System: { queues: "Queues", keys: "Keys", cluster: "Cluster" },
};
const THEME = "tickwheel-theme";
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Switching back to the system's theme follows the system again.
  localStorage.setItem(THEME, (root.dataset.theme = next === system ? "" : next));
}

const setMenu = (isOpen) => document.getElementById("menu").setAttribute("aria-expanded", isOpen);
const toggleMenu = (event) => setMenu(event.currentTarget.getAttribute("aria-expanded") !== "true");

export function markSection(path) {
  setMenu(false);
  for (const link of document.querySelectorAll(".sidebar nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${path}` ? "page" : null;
  }
}

async function signOut() {
  await send("DELETE", own`sign-in`);
  setViewer(null);
}

const navigation = () =>
  h("nav", { "aria-label": "Pages" },
    Object.entries(SECTIONS).map(([section, pages]) => [
      h("p", { class: "section" }, section),
      Object.entries(pages).map(([path, name]) => h("a", { href: `#/${path}` }, icon(path || "overview"), name)),
    ]));

const footer = () =>
  h("footer", null,
    h("p", { class: "zone" }, icon("globe"), `Times in ${zone}`),
    h("div", { class: "account" },
      h("p", null, h("strong", null, viewer.tenant), h("small", null, `${viewer.role} key · v${viewer.version}`)),
      h("button", { class: "bare", "aria-label": "Switch theme", title: "Switch theme", onclick: switchTheme }, icon("theme")),
      actionButton(icon("sign-out"), signOut, { class: "bare", "aria-label": "Sign out", title: "Sign out" })));

export const shell = () =>
  h("div", { class: "shell" },
    h("button", { class: "skip", onclick: () => document.querySelector("h1")?.focus() }, "Skip to the page"),
    h("aside", { class: "sidebar" },
      h("div", { class: "masthead" },
        brand(),
        h("button", { id: "live", "aria-label": "Live refresh", title: "Pause or resume live refresh", onclick: togglePause }, "Live"),
        h("button", { id: "menu", class: "bare", "aria-label": "Menu", onclick: toggleMenu }, icon("menu"))),
      attentionLink,
      navigation(),
      footer()),
    h("main", null, h("div", { id: "trouble", role: "alert" }), h("div", { id: "page" })));
