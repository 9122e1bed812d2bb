// The needles in 3D, with the current slice among them. Dragging turns the view.

import { clamp, el, followPointer, freshContext } from "dom.js";
import { FAINT, label, line, LOOKS, marker } from "drawing.js";
import { lookOf } from "implant.js";
import { extentOf } from "pictures.js";
import {
  add,
  cross,
  distance,
  distanceToPath,
  dot,
  mix,
  nearest,
  scale,
  subtract,
  unit,
} from "vectors.js";
import { REACH } from "viewport.js";

export class SceneView {
  element = el("canvas.scene", { role: "img", ariaLabel: "The needles in 3D" });
  #grid;
  #implant;
  #player;
  #turn = [0.9, 0.35];
  #zoom = 1;

  constructor(grid, implant, player, onPick) {
    [this.#grid, this.#implant, this.#player] = [grid, implant, player];
    new ResizeObserver(() => this.render()).observe(this.element);
    followPointer(this.element, (start) => {
      const from = this.#turn;
      return {
        move: (position) => {
          const [across, down] = scale(subtract(position, start), 0.01);
          this.#turn = [from[0] - across, clamp(from[1] + down, -Math.PI / 2, Math.PI / 2)];
          this.render();
        },
        release: (position, dragged) => {
          const { project } = this.#camera();
          const needle = nearest(
            implant.needles,
            ({ path_mm }) => distanceToPath(position, path_mm.map(project)),
            REACH,
          );
          if (needle && !dragged) onPick(needle);
        },
      };
    });
    this.element.onwheel = (event) => {
      event.preventDefault();
      this.#zoom = clamp(this.#zoom * 1.1 ** -Math.sign(event.deltaY), 0.4, 6);
      this.render();
    };
  }

  render() {
    const context = freshContext(this.element);
    const { project, onScreen } = this.#camera();
    const { needles, plan, selected } = this.#implant;
    this.#drawSlice(context, project);
    plan.forEach(({ path_mm }) => line(context, path_mm.map(project), LOOKS.none, 1));
    for (const needle of needles.toSorted((a, b) => (a === selected) - (b === selected))) {
      const [path, look] = [needle.path_mm.map(project), lookOf(needle)];
      line(context, path, look, needle === selected ? 3.5 : 1.25);
      marker(context, path[0], look, needle === selected ? 5 : 2.5, 1.25);
      if (needle === selected)
        label(context, needle.id, add(path[0], [0, -15]), undefined, "center");
    }
    const hub = [38, this.element.clientHeight - 38];
    [
      [1, 0, 0],
      [0, 1, 0],
      [0, 0, 1],
    ]
      .map(onScreen)
      .forEach((direction, axis) => {
        line(context, [hub, add(hub, scale(direction, 20))], { colour: FAINT }, 1);
        label(context, "LPS"[axis], add(hub, scale(direction, 29)), FAINT, "center");
      });
  }

  /** A parallel view, which starts from the slices' own axes and never mirrors the patient. */
  #camera() {
    const { columnStep, rowStep, sliceCount } = this.#grid;
    const [yaw, pitch] = this.#turn;
    const into = unit(cross(columnStep, rowStep));
    const turned = (a, b, angle) => add(scale(a, Math.cos(angle)), scale(b, Math.sin(angle)));
    const right = turned(unit(columnStep), into, yaw);
    const down = turned(
      cross(into, unit(columnStep)),
      turned(into, unit(columnStep), -yaw),
      -pitch,
    );
    const onScreen = (vector) => [dot(vector, right), dot(vector, down)];

    const ends = [...this.#implant.needles, ...this.#implant.plan].flatMap(({ path_mm }) => [
      path_mm[0],
      path_mm.at(-1),
    ]);
    const points = ends.length
      ? ends
      : [0, sliceCount - 1].flatMap((slice) => this.#grid.corners(slice));
    const bound = (pick) => [0, 1, 2].map((axis) => pick(...points.map((point) => point[axis])));
    const centre = mix(bound(Math.min), bound(Math.max), 0.5);
    const radius = Math.max(...points.map((point) => distance(point, centre)), 15);
    const middle = [this.element.clientWidth / 2, this.element.clientHeight / 2];
    const size = (0.85 * this.#zoom * Math.min(...middle)) / radius;
    return {
      onScreen,
      project: (point) => add(middle, scale(onScreen(subtract(point, centre)), size)),
    };
  }

  #drawSlice(context, project) {
    const { picture, index } = this.#player;
    if (!picture) return;
    const [left, top, right, bottom] = extentOf(picture.box);
    const [origin, across, down] = [
      [left, top],
      [right, top],
      [left, bottom],
    ].map((pixel) => project(this.#grid.toMm(pixel, index)));
    context.save();
    context.globalAlpha = 0.6;
    context.transform(...subtract(across, origin), ...subtract(down, origin), ...origin);
    context.drawImage(picture.bitmap, 0, 0, 1, 1);
    context.restore();
  }
}
