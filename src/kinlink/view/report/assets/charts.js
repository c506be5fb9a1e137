// The small charts: lines or bars over one pair of axes. Those over frames also move the time slider.

const SERIES_COLOURS = [ACCENT, "#8f9cff", WARNING];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

class Chart {
  constructor(chart, scene, state) {
    Object.assign(this, { chart, scene, state, svg: shape("svg", { role: "img", "aria-label": chart.title }) });
    const keys = chart.series.map(({ name }, n) => {
      const key = element("small", name);
      key.style.color = SERIES_COLOURS[n];
      return key;
    });
    const caption = Object.assign(element("p", chart.caption), { className: "note" });
    const card = element("section", element("h2", element("span", chart.title), ...keys), this.svg, caption);
    byId("charts").append(Object.assign(card, { className: "card" }));
    new ResizeObserver(() => this.#draw()).observe(this.svg);
    if (chart.xLabel === "frame") this.#followTime();
  }

  #followTime() {
    const { scene, state } = this;
    this.playhead = shape("line", { class: "playhead" });
    this.svg.onclick = (event) => {
      const x = event.clientX - this.svg.getBoundingClientRect().left;
      state.set({ frame: nearest(scene.frames.length, (n) => Math.abs(this.x(scene.frames[n]) - x)) });
    };
    state.watch(() => this.#placePlayhead());
  }

  #placePlayhead() {
    if (!this.x) return;
    const x = this.x(this.scene.frames[this.state.frame]);
    for (const end of ["x1", "x2"]) this.playhead.setAttribute(end, x);
  }

  #draw() {
    const { chart, svg } = this;
    const [left, right, top, bottom] = [46, svg.clientWidth - 18, 12, svg.clientHeight - 34];
    const [[x0, x1], [y0, y1]] = [chart.xRange, chart.yRange];
    const x = (this.x = (value) => left + ((value - x0) / (x1 - x0 || 1)) * (right - left));
    const y = (value) => bottom - ((value - y0) / (y1 - y0 || 1)) * (bottom - top);
    const text = (words, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, words);
    const label = (value) => (Math.abs(value) >= 1e4 ? `${rounded(value / 1000, 6)}k` : rounded(value, 6));
    svg.replaceChildren(
      ...ticks(y0, y1, 4).flatMap((tick) => [
        shape("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        text(label(tick), left - 6, y(tick) + 3.5, "end"),
      ]),
      ...ticks(x0, x1, 5, this.playhead ? 1 : 0).map((tick) => text(label(tick), x(tick), bottom + 14, "middle")),
      ...Array.from(this.playhead ? this.scene.oddFrames : [], (frame) =>
        shape("line", { class: "odd", x1: x(frame), x2: x(frame), y1: top, y2: bottom }),
      ),
      text(chart.xLabel, (left + right) / 2, bottom + 28, "middle"),
      ...chart.series.flatMap((series, n) => marks(series, x, y, SERIES_COLOURS[n])).reverse(),
    );
    if (!this.playhead) return;
    this.playhead.setAttribute("y1", top);
    this.playhead.setAttribute("y2", bottom);
    svg.append(this.playhead);
    this.#placePlayhead();
  }
}

/** Bars have one more x than y: their edges. */
function marks({ xs, ys }, x, y, colour) {
  if (xs.length > ys.length) {
    return Array.from(ys, (value, n) => {
      const height = value ? Math.max(y(0) - y(value), 1) : 0; // a single outlier must still show
      const width = 0.85 * (x(xs[n + 1]) - x(xs[n]));
      return shape("rect", { x: x(xs[n]), y: y(0) - height, width, height, rx: 1, fill: colour });
    });
  }
  const points = Array.from(ys, (value, n) => [x(xs[n]), y(value)]);
  const dots = points.length > 12 ? [] : points.map(([cx, cy]) => shape("circle", { cx, cy, r: 2, fill: colour }));
  return [shape("polyline", { points: points.join(" "), stroke: colour }), ...dots];
}
