// The frame of every page: the theme, times, the repository switcher and forms. Every page works without script.
"use strict";

const root = document.documentElement;
root.classList.add("scripted");
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function offerTheme() {
  const button = document.getElementById("theme");
  button.hidden = false;
  button.onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
  };
}

const DAY_S = 86400;
// As in times.rs: each unit with its length, and the age from which it is used.
const AGES = [["year", 365 * DAY_S, 730 * DAY_S], ["month", 30 * DAY_S, 60 * DAY_S], ["day", DAY_S, 2 * DAY_S], ["hour", 3600, 3600], ["minute", 60, 60]];
const relativeTime = new Intl.RelativeTimeFormat("en");

function spellTimes() {
  const isExact = localStorage.times === "exact";
  document.getElementById("exact-times").setAttribute("aria-pressed", isExact);
  for (const time of document.querySelectorAll("time")) {
    const age = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const [unit, length] = AGES.find(([, , from]) => age >= from) ?? [];
    const relative = unit ? relativeTime.format(-Math.floor(age / length), unit) : "just now";
    const text = isExact || age <= -60 ? time.title : relative;
    if (time.textContent !== text) time.textContent = text;
  }
}

function offerExactTimes() {
  const button = document.getElementById("exact-times");
  button.hidden = false;
  button.onclick = () => {
    localStorage.times = localStorage.times === "exact" ? "" : "exact";
    spellTimes();
  };
  spellTimes();
  setInterval(spellTimes, 30000);
  addEventListener("updated", spellTimes);
}

// Lists the repositories when the switcher is first opened, so that no page has to wait for them.
function fillSwitcher(switcher) {
  const [field, list] = [switcher.querySelector("input"), switcher.querySelector("ul")];
  const names = [];
  const show = () => {
    const matching = names.filter((name) => name.toLowerCase().includes(field.value.trim().toLowerCase()));
    list.replaceChildren();
    for (const name of matching.slice(0, 12)) {
      const href = ["/r", name, switcher.dataset.section].filter(Boolean).join("/");
      list.appendChild(document.createElement("li")).append(Object.assign(document.createElement("a"), { href, textContent: name }));
    }
  };
  const load = async () => {
    for (let cursor = ""; cursor !== null; ) {
      const { items = [], next = null } = await (await fetch(`/api/v1/repos?limit=500&cursor=${cursor}`)).json();
      names.push(...items.map((repo) => repo.name));
      cursor = next;
      show();
    }
  };
  field.oninput = show;
  field.form.onsubmit = (event) => {
    if (list.children.length !== 1) return;
    event.preventDefault();
    list.querySelector("a").click();
  };
  switcher.addEventListener("toggle", load, { once: true });
  switcher.addEventListener("toggle", () => switcher.open && field.focus());
}

function closeDropdowns(unless) {
  for (const dropdown of document.querySelectorAll(".dropdown[open]")) if (!dropdown.contains(unless)) dropdown.open = false;
}

addEventListener("click", (event) => closeDropdowns(event.target));
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.target.closest(".dropdown")?.querySelector("summary").focus();
    closeDropdowns(null);
  } else if (event.key === "/" && !event.target.matches("input, select, textarea") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.querySelector(".search input").focus();
  }
});

// Whether the reader has changed a field since the server sent it.
function isChanged(field) {
  if (!field.options) return field.value !== field.defaultValue;
  const sent = [...field.options].find((option) => option.defaultSelected) ?? field.options[0];
  return field.value !== sent?.value;
}

// Sending one form loads the page again, which must not lose what was typed into its other forms.
function keepTyping(page) {
  const fieldsOf = (form) => [...form.querySelectorAll("input, select, textarea")].filter((field) => !["csrf", "form_id"].includes(field.name));
  const key = `typed ${location.pathname}`;
  for (const [id, values] of JSON.parse(sessionStorage[key] ?? "[]")) {
    const form = document.getElementById(id);
    for (const field of form ? fieldsOf(form) : []) field.value = values[field.name] ?? field.value;
  }
  delete sessionStorage[key];
  page.addEventListener("submit", ({ target }) => {
    const isUnsaved = (form) => form !== target && ("unsaved" in form.dataset || fieldsOf(form).some(isChanged));
    const forms = [...page.querySelectorAll("form[id]")].filter(isUnsaved);
    sessionStorage[key] = JSON.stringify(forms.map((form) => [form.id, Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]))]));
  });
}

// Without script, the organisation has to be confirmed before the App can be made for it.
function followOrganisation(form) {
  const field = form.elements.org;
  const address = form.action.replace(/\/organizations\/[^/]*(?=\/settings\/apps\/)/, "");
  field.removeAttribute("pattern");
  field.required = false;
  field.oninput = () => {
    const name = field.value.trim();
    form.action = name ? address.replace("/settings/apps/", `/organizations/${encodeURIComponent(name)}/settings/apps/`) : address;
    document.getElementById("owner").textContent = name || "my account";
  };
  // A browser may have filled the field in again after the Back button.
  form.onsubmit = field.oninput;
}

// The server never sees the part of an address after the #.
function keepPlaceThroughSignIn() {
  for (const link of document.querySelectorAll('a[href^="/login?next="]')) {
    link.setAttribute("href", link.getAttribute("href") + encodeURIComponent(location.hash));
  }
}

// A browser may keep a page for its Back button in spite of no-store, and the reader may have signed out since.
addEventListener("pageshow", (event) => event.persisted && document.querySelector("[action='/logout']") && location.reload());

addEventListener("DOMContentLoaded", () => {
  offerTheme();
  offerExactTimes();
  keepPlaceThroughSignIn();
  document.querySelectorAll("#switcher").forEach(fillSwitcher);
  document.querySelectorAll("[data-keeps-typing]").forEach(keepTyping);
  document.querySelectorAll("form#create").forEach(followOrganisation);
});
