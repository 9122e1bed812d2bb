// The page reads without this script. It adds printing, and moving through the slices.

document.getElementById("print").onclick = () => print();

const slider = document.getElementById("slice");
const figures = document.querySelectorAll("#slices figure");
const show = () => figures.forEach((figure, at) => (figure.hidden = at !== slider.valueAsNumber));
slider?.addEventListener("input", show);
if (slider) show();

for (const box of document.querySelectorAll(".layers input")) {
  const layers = document.querySelectorAll(`[data-layer="${box.value}"]`);
  box.onchange = () => layers.forEach((layer) => layer.classList.toggle("off", !box.checked));
  box.onchange();
}
