// Points in 2D or 3D as plain arrays, and paths as lists of them.

export const add = (a, b) => a.map((value, axis) => value + b[axis]);
export const subtract = (a, b) => a.map((value, axis) => value - b[axis]);
export const scale = (a, factor) => a.map((value) => value * factor);
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
export const norm = (a) => Math.hypot(...a);
export const distance = (a, b) => norm(subtract(a, b));
export const unit = (a) => scale(a, 1 / (norm(a) || 1));
export const mix = (a, b, share) => add(a, scale(subtract(b, a), share));
export const cross = ([ax, ay, az], [bx, by, bz]) => [
  ay * bz - az * by,
  az * bx - ax * bz,
  ax * by - ay * bx,
];

/** What is left of `a` once its part along the unit vector `direction` is taken away. */
export const without = (a, direction) => subtract(a, scale(direction, dot(a, direction)));

export const segments = (path) => path.slice(1).map((end, place) => [path[place], end]);

export const pathLength = (path) => segments(path).reduce((sum, [a, b]) => sum + distance(a, b), 0);

/** The point at a distance along a path, which runs straight on past either end. */
export function pointAlong(path, along) {
  let place = 0;
  for (; place < path.length - 2; place += 1) {
    const step = distance(path[place], path[place + 1]);
    if (along <= step) break;
    along -= step;
  }
  return mix(path[place], path[place + 1], along / distance(path[place], path[place + 1]));
}

/** The share of the way from `a` to `b` at which that segment comes closest to a point. */
export function nearestShare(point, a, b) {
  const step = subtract(b, a);
  return Math.min(Math.max(dot(subtract(point, a), step) / (dot(step, step) || 1), 0), 1);
}

export function distanceToPath(point, path) {
  return Math.min(
    ...segments(path).map(([a, b]) => distance(point, mix(a, b, nearestShare(point, a, b)))),
  );
}

/** The item with the least `measure`, if that is within `reach`. */
export function nearest(items, measure, reach) {
  const measures = items.map(measure);
  const least = Math.min(...measures);
  return least <= reach ? items[measures.indexOf(least)] : null;
}
