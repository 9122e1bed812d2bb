// A volume: the table of needles, the slices, the 3D view and the straightened needle.

import { counted, el, fill, quantity } from "dom.js";
import { Grid } from "grid.js";
import { Implant } from "implant.js";
import { describeNeedle, NeedleTable } from "needle_table.js";
import { extentOf } from "pictures.js";
import { Player } from "player.js";
import { SceneView } from "scene_view.js";
import { SliceView } from "slice_view.js";
import { StraightView } from "straight_view.js";
import { mix } from "vectors.js";
import { editVolume } from "volume_editing.js";

const MARGIN_MM = 14;

export async function showVolume({ shell, editor, pictures, content }) {
  const grid = new Grid(content.geometry);
  const implant = new Implant(content);
  const player = new Player(pictures, grid.sliceCount);
  const goTo = (needle) => {
    if (!needle) return;
    const isFound = implant.needles.includes(needle);
    implant.select(isFound ? needle : null, isFound ? null : needle);
    // A needle that was missed may stop short of its planned tip.
    const [tip, entry] = [needle.path_mm[0], needle.path_mm.at(-1)];
    player.seek(grid.sliceOf(isFound ? tip : mix(tip, entry, 0.4)));
  };
  const slices = new SliceView(grid, implant, player);
  const straights = [0, 1].map((side) => new StraightView(grid, side));
  const scene = new SceneView(grid, implant, player, goTo);
  const table = new NeedleTable(grid, implant, goTo);
  const figures = el("section.figures");
  const scroller = sliceScroller(shell, grid, player);
  const editing =
    editor && editVolume({ shell, editor, grid, implant, player, slices, straights, goTo });
  const viewports = [slices, ...straights].map(({ viewport }) => viewport);
  const extent = implantExtent(grid, implant);

  for (const view of [slices, ...straights]) {
    view.viewport.draw = (context) => {
      view.draw(context, player.index);
      editing?.draw(context, view);
    };
  }
  slices.viewport.onClick = (pixel, position) => {
    if (editing?.takeClick(slices.toMm(pixel))) return;
    implant.select(slices.pick(position)?.needle ?? implant.selected);
  };
  straights.forEach(
    (view) =>
      (view.viewport.onClick = (point) => player.seek(grid.sliceOf(view.ribbon.toMm(point)))),
  );
  shell.shortcut("ArrowUp", "Previous needle", () => goTo(implant.neighbour(-1)));
  shell.shortcut("ArrowDown", "Next needle", () => goTo(implant.neighbour(1)));

  const showNeedles = () => {
    const shown = implant.selected ?? implant.sought;
    shell.describe(facts(grid, implant, content));
    table.render();
    fill(figures, describeNeedle(shown));
    if (table.hasVoxels) straights.forEach((view) => view.show(shown));
    slices.viewport.render();
    scene.render();
  };
  implant.onChange(showNeedles);
  player.onError = (message) => shell.complain(message);
  player.onShow = () => {
    const { bitmap, box } = player.picture;
    slices.viewport.show(bitmap, extentOf(box), extent);
    straights.forEach(({ viewport }) => viewport.render());
    scroller.refresh();
    scene.render();
  };

  const caption = (text) => el("h3", {}, text);
  const ribbonViews = straights.map(({ viewport }) => viewport.element);
  const ribbons = el(
    "section.ribbons",
    {},
    caption("Straightened from two sides, in mm"),
    ribbonViews,
  );
  shell.main.append(
    el("aside.list", {}, table.element, editing?.element),
    el(
      "section.stage",
      {},
      shell.displayControls(viewports),
      slices.viewport.element,
      scroller.element,
    ),
    el(
      "aside",
      {},
      el("div.turnable", {}, caption("3D: drag to turn"), scene.element),
      figures,
      ribbons,
    ),
  );
  showNeedles();
  player.seek(busiestSlice(grid, implant));
  await grid.loadVoxels(pictures).then(
    () => (table.hasVoxels = true),
    (error) => shell.complain(error.message),
  );
  showNeedles();
}

/** The part of a slice that the view starts on: the needles with a margin, or else all of it. */
function implantExtent(grid, { needles, plan }) {
  const whole = extentOf([0, 0, grid.columns, grid.rows]);
  const pixels = [...needles, ...plan].flatMap(({ path_mm }) =>
    [path_mm[0], path_mm.at(-1)].map((end) => grid.toPixel(end, 0)),
  );
  if (needles.length < 3) return whole;
  return whole.map((edge, side) => {
    const [values, margin] = [
      pixels.map((pixel) => pixel[side % 2]),
      MARGIN_MM / grid.spacing[side % 2],
    ];
    return side < 2
      ? Math.max(Math.min(...values) - margin, edge)
      : Math.min(Math.max(...values) + margin, edge);
  });
}

/** The middle one of the slices that the most needles pass through. */
function busiestSlice(grid, { needles }) {
  const slices = [...grid.origins.keys()];
  const counts = slices.map(
    (slice) => needles.filter(({ path_mm }) => grid.crossing(path_mm, slice)).length,
  );
  const busiest = slices.filter((slice) => counts[slice] === Math.max(...counts));
  return busiest[Math.floor(busiest.length / 2)];
}

function facts(grid, { needles, missing }, { method }) {
  const approved = needles.filter((needle) => needle.approved).length;
  return [
    counted(needles.length, "needle"),
    `${needles.filter(({ doubtful }) => doubtful).length} doubtful`,
    missing.length && `${missing.length} planned but not found`,
    approved && `${approved} approved`,
    `${grid.columns} × ${grid.rows} × ${grid.sliceCount}`,
    method !== "default" && method,
  ];
}

function sliceScroller(shell, grid, player) {
  const range = el("input", {
    type: "range",
    min: 0,
    max: grid.sliceCount - 1,
    ariaLabel: "Slice",
  });
  range.oninput = () => player.seek(range.valueAsNumber);
  range.onpointerup = () => range.blur();
  const position = el("output.position");
  const sizes = grid.normal.map(Math.abs);
  const axis = sizes.indexOf(Math.max(...sizes));
  const refresh = () => {
    const middle = grid.toMm([(grid.columns - 1) / 2, (grid.rows - 1) / 2], player.index);
    range.value = player.index;
    position.value = `Slice ${player.index + 1} of ${grid.sliceCount}  ·  ${"xyz"[axis]} ${quantity(middle[axis], 1, " mm")}`;
  };
  const back = shell.button("‹", "ArrowLeft", () => player.step(-1), "Previous slice");
  const on = shell.button("›", "ArrowRight", () => player.step(1), "Next slice");
  return { element: el("div.toolbar.scroller", {}, back, on, range, position), refresh };
}
