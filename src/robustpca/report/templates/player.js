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

// The mask, moved to each side and then cut out of that, leaves its outline.
function outline() {
  const [canvas, mask] = [element("outlines"), layers[3]];
  const scale = 720 / Math.max(mask.naturalWidth, mask.naturalHeight);
  [canvas.width, canvas.height] = [scale * mask.naturalWidth, scale * mask.naturalHeight];
  if (!element("outlined").checked || !canvas.width || !canvas.height) return;
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  const size = [canvas.width, canvas.height];
  pen.imageSmoothingEnabled = false;
  pen.globalCompositeOperation = "lighten";
  for (const [x, y] of [[3, 0], [-3, 0], [0, 3], [0, -3]]) pen.drawImage(mask, x, y, ...size);
  pen.globalCompositeOperation = "difference";
  pen.drawImage(mask, 0, 0, ...size);
  const picture = pen.getImageData(0, 0, ...size);
  for (let at = 0; at < picture.data.length; at += 4) {
    picture.data[at + 3] = picture.data[at];
    [picture.data[at + 1], picture.data[at + 2]] = [210, 0];
  }
  pen.putImageData(picture, 0, 0);
  Object.assign(pen, { globalCompositeOperation: "source-over", font: "bold 30px sans-serif" });
  Object.assign(pen, { fillStyle: "#ffd200", lineWidth: 5 });
  for (const [name, x, y] of stills[scrubber.valueAsNumber].objects) {
    const left = Math.min(x * size[0], size[0] - pen.measureText(name).width);
    pen.strokeText(name, left, Math.max(y * size[1], 26));
    pen.fillText(name, left, Math.max(y * size[1], 26));
  }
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

layers[3].addEventListener("load", outline);
element("outlined").addEventListener("change", outline);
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
