// Draws SVG in screen pixels, so that its text has the same size on any screen.

const byId = (id) => document.getElementById(id);

function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Maps values from `low` to `high` onto pixels from `start` to `end`. */
class Axis {
  constructor(low, high, start, end) {
    Object.assign(this, { low, high, start, end, scale: (end - start) / (high - low) });
  }

  pixel(value) {
    return this.start + (value - this.low) * this.scale;
  }

  value(pixel) {
    return this.low + (pixel - this.start) / this.scale;
  }

  /** Round values that are at least `spacing` pixels apart, each as its pixel and its text. */
  ticks(spacing) {
    const least = spacing / Math.abs(this.scale);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
    const decimals = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
    const first = Math.ceil(this.low / step);
    return Array.from({ length: Math.floor(this.high / step) - first + 1 }, (_, index) => {
      const value = (first + index) * step;
      return [this.pixel(value), value.toFixed(decimals)];
    });
  }
}

const LETTER_PX = 9;

function drawGrid(svg, x, y, unit = "") {
  for (const [at, text] of y.ticks(36)) {
    draw(svg, "path", { class: "grid", d: `M${x.start} ${at}H${x.end}` });
    draw(svg, "text", { x: x.start - 5, y: at + 5, "text-anchor": "end" }, text);
  }
  const letters = Math.max(...x.ticks(60).map(([, text]) => text.length), 0) + unit.length;
  for (const [at, text] of x.ticks(Math.max(60, LETTER_PX * (letters + 1)))) {
    draw(svg, "path", { class: "grid", d: `M${at} ${y.start}V${y.end}` });
    const anchor = at + (LETTER_PX * letters) / 2 > svg.clientWidth ? "end" : "middle";
    draw(svg, "text", { x: at, y: y.start + 18, "text-anchor": anchor }, text + unit);
  }
}

/** Where an event happened within an element. */
function pointIn(element, event) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/** Collects the parts of paths by colour, so that each colour takes one element. */
class Strokes extends Map {
  add(colour, part) {
    this.set(colour, (this.get(colour) ?? "") + part);
  }
}
