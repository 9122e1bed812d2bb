// Marks on a canvas. Each kind has its own shape and dash as well as its own colour.

export const LOOKS = {
  sure: { colour: "#4fd6c3", dash: [], shape: "circle", glyph: "○" },
  doubtful: { colour: "#ffb84d", dash: [6, 4], shape: "diamond", glyph: "◇" },
  guessed: { colour: "#ff8fa3", dash: [2, 4], shape: "triangle", glyph: "△" },
  edited: { colour: "#c9a7ff", dash: [], shape: "square", glyph: "□" },
  none: { colour: "#93a0b0", dash: [2, 4], shape: "cross", glyph: "×" },
};
export const INK = "#e4e9f0";
export const FAINT = "#93a0b0";
export const RULE = "#2a323e";

const FONT = "12px system-ui, sans-serif";
const SHADE = "rgba(0, 0, 0, 0.65)";

/** Strokes the current path over a dark edge, so that it shows on bright tissue too. */
function stroke(context, colour, width, dash = []) {
  context.lineJoin = context.lineCap = "round";
  context.setLineDash(dash);
  for (const [style, extra] of [
    [SHADE, 1.5],
    [colour, 0],
  ]) {
    context.strokeStyle = style;
    context.lineWidth = width + extra;
    context.stroke();
  }
  context.setLineDash([]);
}

export function line(context, points, { colour, dash }, width = 1.5) {
  context.beginPath();
  points.forEach((point) => context.lineTo(...point));
  stroke(context, colour, width, dash);
}

/** An open mark, which leaves the echo under it in view. */
export function marker(context, [x, y], { colour, shape }, size = 6, width = 1.5) {
  context.beginPath();
  if (shape === "circle") context.arc(x, y, size, 0, 2 * Math.PI);
  if (shape === "square") context.rect(x - size * 0.9, y - size * 0.9, size * 1.8, size * 1.8);
  if (shape === "diamond") {
    [
      [1, 0],
      [0, 1],
      [-1, 0],
      [0, -1],
    ].forEach(([u, v]) => context.lineTo(x + u * size * 1.25, y + v * size * 1.25));
    context.closePath();
  }
  if (shape === "triangle") {
    context.moveTo(x, y - size * 1.3);
    context.lineTo(x + size * 1.15, y + size * 0.7);
    context.lineTo(x - size * 1.15, y + size * 0.7);
    context.closePath();
  }
  if (shape === "cross") {
    for (const slope of [1, -1]) {
      context.moveTo(x - size, y - size * slope);
      context.lineTo(x + size, y + size * slope);
    }
  }
  stroke(context, colour, width);
}

export function dot(context, [x, y], colour, radius = 1.5) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = colour;
  context.fill();
}

/** The bound on a tip's error. It is an ellipse on screen where pixels are not square. */
export function ring(context, [x, y], [across, down], colour) {
  context.beginPath();
  context.ellipse(x, y, across, down, 0, 0, 2 * Math.PI);
  stroke(context, colour, 1, [2, 4]);
}

export function label(context, text, [x, y], colour = INK, align = "left") {
  Object.assign(context, {
    font: FONT,
    textAlign: align,
    textBaseline: "middle",
    lineJoin: "round",
  });
  Object.assign(context, { strokeStyle: SHADE, lineWidth: 3, fillStyle: colour });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** Labels marks `{text, centre, size, colour}`, each on the side where it covers least. */
export function labelApart(context, marks) {
  const taken = marks.map(({ centre, size }) => ({ centre, half: [size + 2, size + 2] }));
  const overlap = (one, other) =>
    [0, 1]
      .map(
        (axis) =>
          one.half[axis] + other.half[axis] - Math.abs(one.centre[axis] - other.centre[axis]),
      )
      .reduce((area, side) => area * Math.max(side, 0), 1);
  context.font = FONT;
  for (const { text, centre, size, colour } of marks) {
    const half = [context.measureText(text).width / 2 + 1, 7];
    const places = [
      [0, -1],
      [1, 0],
      [-1, 0],
      [0, 1],
    ].map((side) => ({
      centre: centre.map((value, axis) => value + side[axis] * (size + 4 + half[axis])),
      half,
    }));
    const costs = places.map((place) =>
      taken.reduce((sum, other) => sum + overlap(place, other), 0),
    );
    taken.push(places[costs.indexOf(Math.min(...costs))]);
    label(context, text, taken.at(-1).centre, colour, "center");
  }
}

/** The largest of 1, 2, 5, 10, 20 ... (or of their tenths) that is at most `limit`. */
export function roundStep(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return Number(
    (power * [5, 2, 1].find((factor) => factor * power <= limit * 1.000001)).toPrecision(1),
  );
}

export function scaleBar(context, [x, y], screenPerUnit, unit) {
  const length = roundStep(110 / screenPerUnit);
  const end = x + length * screenPerUnit;
  line(
    context,
    [
      [x, y - 4],
      [x, y],
      [end, y],
      [end, y - 4],
    ],
    { colour: INK },
    1,
  );
  label(context, `${length} ${unit}`, [end + 6, y - 2]);
}
