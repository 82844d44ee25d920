// The chart of diagnosis and energy over time.

const BAR = { top: 9, height: 32 };
const NARROWEST_PX = 3;
const SNAP_PX = 4;
const ENERGY_COLOUR = "#2a78d6";

class Timeline {
  #svg = byId("timeline");
  #view = run.span;
  #energies = rangeOf(frames.energy);
  #time = 0;
  #x;
  #cursor;

  constructor(pick) {
    const point = (event) => pick(this.#timeAt(pointIn(this.#svg, event)[0]));
    this.#svg.addEventListener("click", point);
    this.#svg.addEventListener("pointermove", (event) => event.buttons === 1 && point(event));
    this.draw();
  }

  /** Move the cursor, and the view if it would not show. */
  mark(time) {
    this.#time = time;
    if (time < this.#view[0] || time > this.#view[1]) return this.zoom(1);
    this.#cursor.setAttribute("transform", `translate(${this.#x.pixel(time)})`);
  }

  zoom(factor) {
    this.show(this.#time, (this.#view[1] - this.#view[0]) / factor);
  }

  show(middle, length) {
    const [first, last] = run.span;
    length = Math.min(Math.max(length, 10 * run.period), last - first);
    const start = clamp(middle - length / 2, first, last - length);
    this.#view = [start, Math.min(start + length + SAME_S, last)];
    this.draw();
  }

  draw() {
    const svg = this.#svg;
    const [low, high] = this.#energies;
    const margin = 0.08 * (high - low) + 1e-3;
    const x = (this.#x = new Axis(...this.#view, 54, svg.clientWidth - 4));
    const y = new Axis(low - margin, high + margin, svg.clientHeight - 26, BAR.height + 20);
    svg.replaceChildren();
    drawGrid(svg, x, y, " s");
    const hatch = { width: 6, height: 6, patternUnits: "userSpaceOnUse" };
    const pattern = draw(svg, "pattern", { id: "hatch", patternTransform: "rotate(45)", ...hatch });
    draw(pattern, "rect", { width: 6, height: 6, fill: "Canvas" });
    draw(pattern, "rect", { width: 2, height: 6, fill: "var(--alarm)" });
    this.#drawDiagnoses();
    this.#drawEnergy(y);
    for (const [start, end] of run.silences) this.#block(start, end, "var(--line)", "silence", 0);
    for (const [start, end] of run.gaps) this.#block(start, end, "url(#hatch)", "gap", 0);
    // A short problem must show even in an hour's view.
    for (const { start_s, end_s, colour } of run.problems.toReversed()) {
      if ((end_s - start_s) * x.scale < NARROWEST_PX) {
        this.#block(start_s, end_s, colour ?? "var(--alarm)", "narrow", NARROWEST_PX);
      }
    }
    const outline = `M${x.start} ${BAR.top}H${x.end}v${BAR.height}H${x.start}z`;
    draw(svg, "path", { class: "outline", d: outline, stroke: "var(--soft)" });
    const transform = `translate(${x.pixel(this.#time)})`;
    const d = `M-4 1h8L0 6zM0 6V${y.start}`;
    this.#cursor = draw(svg, "path", { class: "cursor", d, transform });
  }

  /** Take a short problem or a frame with a picture, if one is as good as under the pointer. */
  #timeAt(pixel) {
    const x = this.#x;
    const time = clamp(x.value(pixel), ...this.#view);
    const isNear = (other) => Math.abs(x.pixel(other) - pixel) <= SNAP_PX;
    const short = run.problems.find((each) => isNear(each.start_s) && isNear(each.end_s));
    if (short) return short.start_s;
    if (silenceAt(time)) return time;
    const frame = Math.max(frameAt(time), 0);
    const shown = frames.offset[nearestPictured(frame)];
    return isNear(shown) ? shown : frames.offset[frame];
  }

  #block(start, end, fill, kind, leastWidth) {
    const x = this.#x;
    if (end < x.low || start > x.high) return;
    const left = Math.max(x.pixel(start), x.start);
    const width = Math.max(Math.min(x.pixel(end), x.end) - left, leastWidth);
    draw(this.#svg, "rect", { class: kind, x: left, y: BAR.top, width, height: BAR.height, fill });
  }

  /** Each column of pixels is shared among the diagnoses of its frames. */
  #drawDiagnoses() {
    const [x, strokes] = [this.#x, new Strokes()];
    for (let pixel = x.start; pixel < x.end; pixel++) {
      const first = Math.max(frameAt(x.value(pixel)), 0);
      const last = Math.max(frameAt(x.value(pixel + 1)) - 1, first);
      const counts = run.diagnoses.map(() => 0);
      for (let frame = first; frame <= last; frame++) counts[frames.diagnosis[frame]]++;
      let top = BAR.top;
      counts.forEach((count, index) => {
        const height = (BAR.height * count) / (last - first + 1);
        if (count) strokes.add(run.diagnoses[index].colour, `M${pixel} ${top}h1v${height}h-1z`);
        top += height;
      });
    }
    for (const [colour, d] of strokes) {
      const style = `fill: ${colour}`;
      draw(this.#svg, "path", { class: "diagnosis", d, style, "shape-rendering": "crispEdges" });
    }
  }

  /** A line through the mean of each column of pixels, before the range of its frames. */
  #drawEnergy(y) {
    const x = this.#x;
    const columns = [];
    let broken = true;
    const [first, last] = [frameAt(x.low - 2 * SAME_S) + 1, frameAt(x.high)];
    for (let frame = first; frame <= last; frame++) {
      const pixel = Math.round(x.pixel(frames.offset[frame]));
      broken ||= afterSilence[frame] || Number.isNaN(frames.energy[frame]);
      if (Number.isNaN(frames.energy[frame])) continue;
      if (broken || columns.at(-1).pixel !== pixel) columns.push({ pixel, broken, heights: [] });
      columns.at(-1).heights.push(y.pixel(frames.energy[frame]));
      broken = false;
    }
    let [line, band, dots] = ["", "", ""];
    for (const { pixel, broken, heights } of columns) {
      const mean = heights.reduce((a, b) => a + b) / heights.length;
      line += broken ? `M${pixel} ${mean}h0` : `L${pixel} ${mean}`;
      band += `M${pixel} ${rangeOf(heights).join("V")}`;
      if (columns.length < 80) dots += `M${pixel} ${mean}h0`;
    }
    const stroke = ENERGY_COLOUR;
    draw(this.#svg, "path", { d: band, stroke, opacity: 0.3 });
    draw(this.#svg, "path", { id: "energy", d: line, stroke, "stroke-width": 1.5 });
    draw(this.#svg, "path", { d: dots, stroke, "stroke-width": 6 });
  }
}
