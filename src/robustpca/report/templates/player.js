"use strict";
const element = (id) => document.getElementById(id);
const { stills, delay } = JSON.parse(element("stills").textContent);
const layers = document.querySelectorAll(".layers img");
const scrubber = element("scrubber");
let timer = null;

function show(index) {
  const still = stills[index];
  scrubber.value = index;
  scrubber.setAttribute("aria-valuetext", still.text);
  layers.forEach((layer, at) => {
    layer.src = still.pictures[at];
    layer.alt = `${layer.dataset.layer}, ${still.text}`;
  });
  element("place").textContent = still.text;
  element("cursor").setAttribute("transform", `translate(${1000 * still.at})`);
}

function play(playing) {
  clearInterval(timer);
  const advance = () => show((scrubber.valueAsNumber + 1) % stills.length);
  timer = playing ? setInterval(advance, delay) : null;
  element("play").textContent = playing ? "Pause" : "Play";
}

function stopAt(index) {
  play(false);
  show(index);
}

element("play").addEventListener("click", () => play(timer === null));
scrubber.addEventListener("input", () => stopAt(scrubber.valueAsNumber));
element("activity").addEventListener("click", (event) => {
  const box = event.currentTarget.getBoundingClientRect();
  const gaps = stills.map((still) => Math.abs(still.at - (event.clientX - box.left) / box.width));
  stopAt(gaps.indexOf(Math.min(...gaps)));
});
for (const link of document.querySelectorAll("[data-still]")) {
  link.addEventListener("click", () => stopAt(Number(link.dataset.still)));
}
// After Back, a browser may restore the slider later than this script runs.
addEventListener("pageshow", () => setTimeout(() => show(scrubber.valueAsNumber)));
show(scrubber.valueAsNumber);
