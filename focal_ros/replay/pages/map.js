// The path and the things, from above.

const PLAIN = { name: "no problem with the picture", colour: "#74c06e", width: 3 };
const UNSEEN = { name: "shows nothing", colour: "#9a9a9a", width: 3 };
const ENERGY_COLOURS = ["#fdd835", "#35b779", "#31688e", "#7b1fa2"];
const LONGEST_STEP_S = 2;
const REACH_PX = 30;
const LEAST_M = 0.1;
const MARKER_PX = 12;
const ASIDE = [0, 36, 62].flatMap((reach) =>
  Array.from({ length: 12 }, (_, hour) =>
    [Math.cos, Math.sin].map((part) => reach * part((hour * Math.PI) / 6)),
  ),
);

/** Return how each frame is drawn, by the listed problem that it has. */
function stylesByProblem() {
  const [styles, named] = [Array(frameCount).fill(PLAIN), new Map()];
  for (const { start_s, end_s, name, colour } of run.problems.filter((each) => each.colour)) {
    if (!named.has(name)) named.set(name, { name, colour, width: 7 });
    styles.fill(named.get(name), frameAt(start_s), frameAt(end_s - 2 * SAME_S) + 1);
  }
  return { styles, legend: [PLAIN, ...named.values()] };
}

/** Return how each frame is drawn, by the quarter of the range of energies that it is in. */
function stylesByEnergy() {
  const [low, high] = rangeOf(frames.energy);
  const step = (high - low) / ENERGY_COLOURS.length + 1e-9;
  const legend = ENERGY_COLOURS.map((colour, index) => {
    const name = `${(low + index * step).toFixed(3)} to ${(low + (index + 1) * step).toFixed(3)}`;
    return { name: name + [" (best)", "", "", " (worst)"][index], colour, width: 5 };
  });
  const styleOf = (energy) => legend[Math.floor((energy - low) / step)] ?? UNSEEN;
  return { styles: Array.from(frames.energy, styleOf), legend: [...legend, UNSEEN] };
}

class PathMap {
  #svg = byId("path");
  #frame = -1;
  #x;
  #y;
  #cursor;

  constructor(pick) {
    this.#svg.addEventListener("click", (event) => {
      const frame = this.#frameNear(...pointIn(this.#svg, event));
      if (frame >= 0 && !event.target.closest(".marker")) pick(frames.offset[frame]);
    });
    byId("colouring").addEventListener("change", () => this.draw());
    this.draw();
  }

  /** Put the ring on a frame, or take it away if that has no position. */
  mark(frame) {
    this.#frame = frame;
    const [cx, cy] = this.#pixelOf(frame);
    this.#cursor.setAttribute("r", Number.isNaN(cx) ? 0 : 10);
    this.#cursor.setAttribute("transform", `translate(${cx || 0} ${cy || 0})`);
  }

  draw() {
    const svg = this.#svg;
    svg.replaceChildren();
    this.#fit();
    drawGrid(svg, this.#x, this.#y);
    draw(svg, "text", { x: this.#x.end - 4, y: this.#y.start - 6, "text-anchor": "end" }, "x");
    draw(svg, "text", { x: this.#x.start + 5, y: this.#y.end + 12 }, "y");
    const byEnergy = byId("colouring").querySelector(":checked").value === "energy";
    this.#drawPath(byEnergy ? stylesByEnergy() : stylesByProblem());
    const [x, y] = this.#pixelOf(frames.x.findIndex(Number.isFinite));
    if (x) draw(svg, "rect", { x: x - 5, y: y - 5, width: 10, height: 10, fill: "CanvasText" });
    this.#drawMarkers();
    this.#cursor = draw(svg, "circle", { class: "cursor" });
    this.mark(this.#frame);
  }

  /** Give both axes one scale. */
  #fit() {
    const [xs, ys] = [frames.x, frames.y].map((values, axis) =>
      rangeOf(values, run.markers.map((each) => each.position[axis])),
    );
    const left = LETTER_PX * Math.max(...ys.map((each) => each.toFixed(2).length)) + 8;
    const [width, height] = [this.#svg.clientWidth - left - 4, this.#svg.clientHeight - 34];
    const needed = ([low, high], pixels) => Math.max(high - low, LEAST_M) / (pixels - 50);
    const perPixel = Math.max(needed(xs, width), needed(ys, height));
    const around = ([low, high], pixels) =>
      [-1, 1].map((side) => (low + high + side * perPixel * pixels) / 2);
    this.#x = new Axis(...around(xs, width), left, left + width);
    this.#y = new Axis(...around(ys, height), 8 + height, 8);
  }

  #drawPath({ styles, legend }) {
    const strokes = new Strokes();
    let last = null;
    for (let frame = 0; frame < frameCount; frame++) {
      if (afterSilence[frame]) last = null;
      const [[x, y], time, style] = [this.#pixelOf(frame), frames.offset[frame], styles[frame]];
      if (Number.isNaN(x)) continue;
      const joined = last && (last.frame === frame - 1 || time - last.time <= LONGEST_STEP_S);
      const alike = joined && style === last.style;
      if (!alike || Math.hypot(x - last.x, y - last.y) > 2) {
        const here = `${x.toFixed(1)} ${y.toFixed(1)}`;
        strokes.add(style, `${alike ? "" : `M${joined ? last.here : here}`}L${here}`);
        last = { x, y, here, style };
      }
      Object.assign(last, { time, frame });
    }
    const used = legend.filter((style) => strokes.has(style));
    for (const style of used) {
      const [d, width] = [strokes.get(style), style.width];
      // An edge keeps a dark colour visible on a dark page.
      if (width > 5) draw(this.#svg, "path", { d, stroke: "#999", "stroke-width": width + 2 });
      draw(this.#svg, "path", { class: "way", d, stroke: style.colour, "stroke-width": width });
    }
    byId("path-legend").replaceChildren(...used.map(legendItem));
  }

  /** A number that would cover another moves aside, with a line to its place. */
  #drawMarkers() {
    const [x, y, taken] = [this.#x, this.#y, []];
    const lines = draw(this.#svg, "g", { stroke: "CanvasText" });
    const isFree = ([cx, cy]) =>
      cx === clamp(cx, x.start + MARKER_PX, x.end - MARKER_PX) &&
      cy === clamp(cy, y.end + MARKER_PX, y.start - MARKER_PX) &&
      taken.every((other) => Math.hypot(other[0] - cx, other[1] - cy) > 2 * MARKER_PX);
    for (const { number, position } of run.markers) {
      const place = [x.pixel(position[0]), y.pixel(position[1])];
      const [cx, cy] = ASIDE.map(([dx, dy]) => [place[0] + dx, place[1] + dy]).find(isFree) ?? place;
      taken.push([cx, cy]);
      draw(lines, "path", { d: `M${place.join(" ")}L${cx} ${cy}` });
      const link = draw(this.#svg, "a", { class: "marker", href: `#thing-${number}` });
      draw(link, "circle", { cx, cy, r: MARKER_PX });
      draw(link, "text", { x: cx, y: cy + 5 }, number);
    }
  }

  #pixelOf(frame) {
    return [this.#x.pixel(frames.x[frame]), this.#y.pixel(frames.y[frame])];
  }

  #frameNear(x, y) {
    let [nearest, least] = [-1, REACH_PX];
    for (let frame = 0; frame < frameCount; frame++) {
      const [otherX, otherY] = this.#pixelOf(frame);
      const distance = Math.hypot(otherX - x, otherY - y) - (frame in run.pictures ? SNAP_PX : 0);
      if (distance < least) [nearest, least] = [frame, distance];
    }
    return nearest;
  }
}

function legendItem({ name, colour }) {
  const [item, swatch] = [document.createElement("li"), document.createElement("i")];
  swatch.style.background = colour;
  item.append(swatch, name);
  return item;
}
