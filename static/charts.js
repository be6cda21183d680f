// The crosshair of a chart, for mouse, touch and keyboard. Without script, each day has a plain tooltip.
"use strict";

const reading = Object.assign(document.createElement("div"), { id: "reading", hidden: true, role: "status" });
document.body.append(reading);
let shownBand;

const bandsOf = (chart) => [...chart.querySelectorAll(".band")];
const line = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function middleOf(band) {
  const { left, width } = band.querySelector("rect").getBoundingClientRect();
  return left + width / 2;
}

// The period, each series' value, and what began then. Its <title> goes, or the browser would show that too.
function linesOf(band) {
  const title = band.querySelector("title");
  if (title) band.setAttribute("aria-label", title.textContent);
  if (title && !band.hasAttribute("href")) band.setAttribute("role", "img");
  title?.remove();
  return band.getAttribute("aria-label").split("\n");
}

function hideReading() {
  shownBand?.closest("[data-chart]").classList.remove("is-read");
  shownBand = null;
  reading.hidden = true;
}

// A tap cannot both read a value and follow its link, so after a tap the reading offers the link.
function showReading(band, offersLink) {
  if (!band || (band === shownBand && !offersLink)) return;
  hideReading();
  shownBand = band;
  const chart = band.closest("[data-chart]");
  const swatches = chart.closest("figure").querySelectorAll(".legend svg");
  const [period, ...rest] = linesOf(band);
  const rows = rest.map((text, position) => {
    const row = line("div", text);
    if (swatches[position]) row.prepend(swatches[position].cloneNode(true));
    return row;
  });
  reading.replaceChildren(line("strong", period), ...rows);
  if (offersLink && band.hasAttribute("href")) reading.append(Object.assign(line("a", "Show these runs"), { href: band.getAttribute("href") }));
  reading.hidden = false;
  const [box, x] = [chart.getBoundingClientRect(), middleOf(band)];
  for (const name of ["x1", "x2"]) chart.querySelector(".crosshair").setAttribute(name, x - box.left);
  chart.classList.add("is-read");
  const left = x + 12 + reading.offsetWidth < innerWidth - 16 ? x + 12 : x - 12 - reading.offsetWidth;
  reading.style.translate = `${Math.max(left, 4) + scrollX}px ${box.top + scrollY}px`;
}

function readAtPointer(event) {
  const chart = event.target.closest?.("[data-chart]");
  const isTouch = event.pointerType !== "mouse";
  if (!chart) return void (reading.contains(event.target) || hideReading());
  const distances = bandsOf(chart).map((band) => [Math.abs(middleOf(band) - event.clientX), band]);
  showReading(distances.sort(([a], [b]) => a - b)[0]?.[1], isTouch);
}

let wasTouched = false;
addEventListener("pointermove", readAtPointer);
addEventListener("pointerdown", (event) => {
  wasTouched = event.pointerType !== "mouse";
  readAtPointer(event);
});
addEventListener("click", (event) => wasTouched && event.target.closest(".band") && event.preventDefault());
addEventListener("updated", hideReading);
addEventListener("focusout", (event) => event.target.matches?.("[data-chart]") && !wasTouched && hideReading());

addEventListener("keydown", (event) => {
  if (!event.target.matches("[data-chart]")) return;
  wasTouched = false;
  const bands = bandsOf(event.target);
  const at = bands.indexOf(shownBand);
  const last = bands.length - 1;
  const next = { ArrowLeft: at < 0 ? last : at - 1, ArrowRight: at < 0 ? last : at + 1, Home: 0, End: last }[event.key];
  if (next !== undefined) {
    event.preventDefault();
    showReading(bands[next], false);
  } else if (event.key === "Enter" && bands[at]?.hasAttribute("href")) {
    location.assign(bands[at].getAttribute("href"));
  } else if (event.key === "Escape") {
    hideReading();
  }
});
