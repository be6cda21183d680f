// Updates a page in place: when its filters change, and while its run goes on. It uses `isChanged` of app.js.
"use strict";

// What identifies an element among its siblings, from one version of the page to the next.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return "";
  const link = (within) => within.querySelector("a")?.getAttribute("href");
  if (node.id) return `#${node.id}`;
  if (node.matches("tbody tr")) return `row ${(node.closest(".grid") ? null : link(node)) ?? node.cells[0].textContent}`;
  if (node.matches("option")) return `option ${node.value}`;
  return node.matches("a") ? `link ${node.getAttribute("href")}` : "";
}

// Makes `old` like `fresh` in place, so that focus, open sections and scrolled tables all stay.
// `keepsValue` says whether a field keeps what the reader has put there.
function morph(old, fresh, keepsValue) {
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue === fresh.nodeValue || (old.nodeValue = fresh.nodeValue));
  if (old.isEqualNode(fresh)) return;
  const isField = old.matches("input:not([type=hidden]), select, textarea");
  const value = isField && (keepsValue(old) ? old.value : fresh.value);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  morphChildren(old, fresh, keepsValue);
  if (isField && old.value !== value) old.value = value;
}

function morphChildren(old, fresh, keepsValue) {
  // Nodes without a key are matched in their order, among those of their kind.
  const alike = Map.groupBy([...old.childNodes].reverse(), (node) => node.nodeName + keyOf(node));
  const pairs = [...fresh.childNodes].map((child) => [alike.get(child.nodeName + keyOf(child))?.pop(), child]);
  for (const surplus of [...alike.values()].flat()) surplus.remove();
  let next = old.firstChild;
  for (const [match, child] of pairs) {
    if (match && match === next) next = next.nextSibling;
    else if (match && old.moveBefore) old.moveBefore(match, next);
    else old.insertBefore(match ?? child, next);
    if (match) morph(match, child, keepsValue);
  }
}

// What the reader is looking at, the likeliest first: the focused element, then the middle of the window.
function inSight(page) {
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  const isFocusInSight = page.contains(document.activeElement) && bottom > 0 && top < innerHeight;
  const elements = isFocusInSight ? [document.activeElement] : [];
  if (scrollY === 0 && !isFocusInSight) return elements;
  for (const height of [0.5, 0.3, 0.7]) {
    elements.push(document.elementFromPoint(innerWidth / 2, innerHeight * height)?.closest("tbody tr, [id]"));
  }
  return elements.filter((element) => element !== page && page.contains(element ?? null));
}

// Brings the page up to date without moving what the reader is looking at.
function update(page, fresh, keepsValue) {
  const focused = document.activeElement;
  const places = inSight(page).map((element) => [element, element.getBoundingClientRect().top]);
  morph(page, fresh, keepsValue);
  dispatchEvent(new Event("updated"));
  if (document.activeElement !== focused) {
    const href = focused.getAttribute("href");
    const again = focused.isConnected ? focused : href && page.querySelector(`a[href="${CSS.escape(href)}"]`);
    again?.focus({ preventScroll: true });
  }
  const [anchor, top] = places.find(([element]) => element.isConnected) ?? [];
  if (anchor) scrollBy({ top: anchor.getBoundingClientRect().top - top, behavior: "instant" });
}

async function textAt(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(20000) });
  if (!reply.ok) throw reply.status;
  return reply.text();
}

async function elementAt(address, id) {
  const element = new DOMParser().parseFromString(await textAt(address), "text/html").getElementById(id);
  // A proxy's own sign-in page, as a rule.
  if (!element) throw 401;
  return element;
}

const TYPING_PAUSE_MS = 300;
let filtering = 0;
let typing;

// Shows the page for a form's fields, as its button would, but without leaving the field.
async function applyFilters(form) {
  clearTimeout(typing);
  if (!form.checkValidity()) return;
  const address = new URL(form.getAttribute("action"), location.href);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  if (address.href === location.href) return;
  const turn = ++filtering;
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", "true");
  const fresh = await elementAt(address, main.id).catch(() => null);
  if (turn !== filtering) return;
  if (!fresh) return location.assign(address);
  history.replaceState(null, "", address);
  update(main, fresh, (field) => field === document.activeElement || (field.form !== form && isChanged(field)));
}

const instantForm = (event) => event.target.closest("form[data-instant]");
addEventListener("change", (event) => instantForm(event) && applyFilters(instantForm(event)));
addEventListener("input", (event) => {
  if (!instantForm(event) || event.target.type !== "text") return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, TYPING_PAUSE_MS, instantForm(event));
});

const ASK_EVERY_MS = 2000;
const ASK_WHEN_IDLE_MS = 10000;
// Other runs change verdicts too, which a run's version does not show.
const FETCH_AT_LEAST_EVERY_MS = 60000;
const isInUse = (field) => field === document.activeElement || isChanged(field);

// `why` is the id of the message to show, or nothing.
function sayStale(why) {
  const notice = document.getElementById("stale");
  notice.hidden = !why;
  for (const message of notice.children) message.hidden = message.id !== why;
}

// The page's address with the choices that the page has made itself, such as the axes of its grid.
function addressOfView(page) {
  const address = new URL(location.href);
  for (const [name, value] of new URLSearchParams(page.dataset.view)) {
    if (!address.searchParams.get(name)) address.searchParams.set(name, value);
  }
  return address;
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
    const isBusy = page.dataset.live && !("idle" in page.dataset);
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, isBusy && !document.hidden ? ASK_EVERY_MS : ASK_WHEN_IDLE_MS);
    });
    try {
      const latest = await textAt(address);
      if (latest !== version || (isBusy && Date.now() - fetchedAt > FETCH_AT_LEAST_EVERY_MS)) {
        const query = location.search;
        const fresh = await elementAt(addressOfView(page), page.id);
        // The reader has changed a filter meanwhile.
        if (query !== location.search) continue;
        update(page, fresh, isInUse);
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
    const fresh = await elementAt(steps.dataset.follow, steps.id).catch(() => null);
    if (fresh) update(steps, fresh, isInUse);
  }
}

document.querySelectorAll("[data-live]").forEach(follow);
document.querySelectorAll("[data-follow]").forEach(followSteps);
