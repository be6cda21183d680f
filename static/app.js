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

// Makes `old` like `fresh` in place, so that scroll positions, focus, open sections and typed text all stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.tagName === "FORM" && old.contains(document.activeElement)) return;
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
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function follow(run) {
  const events = new EventSource(run.dataset.events);
  let isBusy = false;
  let isBehind = false;
  async function refresh() {
    isBehind = true;
    if (isBusy) return;
    isBusy = true;
    while (isBehind) {
      isBehind = false;
      const reply = await fetch(location.href).catch(() => null);
      const fresh = reply?.ok && new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("run");
      if (fresh) morph(run, fresh);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
    isBusy = false;
  }
  // Something may have changed before the stream opened.
  events.onopen = events.onmessage = refresh;
  // The browser gives up after an error status, such as that of a restarting proxy.
  events.onerror = () => events.readyState === EventSource.CLOSED && setTimeout(follow, 15000, run);
}

addEventListener("DOMContentLoaded", () => {
  offerTheme();
  const run = document.querySelector("[data-live]");
  if (run) follow(run);
});
