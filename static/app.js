// The theme switch and live updates. Every page works without this.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function offerTheme() {
  const button = document.getElementById("theme");
  button.hidden = false;
  button.onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
  };
}

// Whether the reader is in the middle of a form.
function isInUse(form) {
  const isChanged = (field) =>
    field.options ? [...field.options].some((option) => option.defaultSelected && !option.selected) : field.value !== field.defaultValue;
  return form.contains(document.activeElement) || [...form.querySelectorAll("input, select")].some(isChanged);
}

// Makes `old` like `fresh` in place, so that scroll positions, focus, open sections and typed text all stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.tagName === "FORM" && isInUse(old)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const kept = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !kept.has(child.id)) child.remove();
  const byId = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? byId.get(child.id) : next?.nodeName === child.nodeName && !next.id ? next : null;
    if (match && match === next) next = next.nextSibling;
    else if (match && old.moveBefore) old.moveBefore(match, next);
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

const ASK_EVERY_MS = 2000;
const ASK_WHEN_IDLE_MS = 15000;
// Other runs change verdicts too, which the run's version does not show.
const FETCH_AT_LEAST_EVERY_MS = 60000;

async function textAt(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(20000) });
  if (!reply.ok) throw reply.status;
  return reply.text();
}

// `why` is the id of the message to show, or nothing.
function sayStale(why) {
  const notice = document.getElementById("stale");
  notice.hidden = !why;
  for (const message of notice.children) message.hidden = message.id !== why;
}

// Asks instead of listening: a stream would hold one of the browser's six connections, and a proxy may hold it back.
async function follow(page) {
  const address = page.dataset.live;
  let { version } = page.dataset;
  let fetchedAt = Date.now();
  let wake;
  document.addEventListener("visibilitychange", () => wake());
  addEventListener("online", () => wake());
  for (;;) {
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, document.hidden || !page.dataset.live ? ASK_WHEN_IDLE_MS : ASK_EVERY_MS);
    });
    try {
      const latest = await textAt(address);
      if (latest !== version || (page.dataset.live && Date.now() - fetchedAt > FETCH_AT_LEAST_EVERY_MS)) {
        const fresh = new DOMParser().parseFromString(await textAt(location.href), "text/html").getElementById(page.id);
        // A proxy's own sign-in page, as a rule.
        if (!fresh) throw 401;
        morph(page, fresh);
        [version, fetchedAt] = [latest, Date.now()];
      }
      sayStale();
    } catch (error) {
      sayStale([401, 403, 404].includes(error) ? "signed-out" : "offline");
    }
  }
}

// Ticks off the steps of setting up as they come true.
async function followSteps(steps) {
  while (steps.querySelector("[data-done=false]")) {
    await new Promise((resolve) => setTimeout(resolve, ASK_EVERY_MS));
    const text = await textAt(steps.dataset.follow).catch(() => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(steps.id);
    if (fresh) morph(steps, fresh);
  }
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
  keepPlaceThroughSignIn();
  const page = document.querySelector("[data-live]");
  if (page) follow(page);
  const steps = document.querySelector("[data-follow]");
  if (steps) followSteps(steps);
});
