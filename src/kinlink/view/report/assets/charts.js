// The small charts: lines or bars over one pair of axes. Those over frames also move the time slider.

const SERIES_COLOURS = ["accent", "second", "warning"];
const MOST_DOTS = 12; // a line of more values has no dots

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

class Chart {
  constructor(chart, scene, state) {
    const look = { role: "img", "aria-label": chart.title, "font-size": 10.5, "font-family": "sans-serif" };
    Object.assign(this, { chart, scene, state, svg: shape("svg", look) });
    const save = button(() => this.#save(), "SVG");
    Object.assign(save, { className: "quiet", title: "Save this chart" });
    byId("charts").append(card(element("h2", element("span", chart.title), save), this.svg, note(chart.caption)));
    new ResizeObserver(() => this.#draw()).observe(this.svg);
    state.watch(() => this.isWhite === ink.isWhite || this.#draw());
    if (chart.xLabel === "frame") this.#followTime();
  }

  /** The saved chart carries its own title and background. */
  #save() {
    const { chart, svg } = this;
    const [width, heading] = [svg.clientWidth, 22];
    const height = svg.clientHeight + heading;
    const copy = svg.cloneNode(true);
    copy.querySelector(".playhead")?.remove();
    copy.setAttribute("viewBox", `0 ${-heading} ${width} ${height}`);
    copy.prepend(
      shape("rect", { y: -heading, width, height, fill: ink.well }),
      shape("text", { x: 10, y: -6, fill: ink.text, "font-size": 12 }, chart.title),
    );
    download(pictureName(chart.title, "svg"), new XMLSerializer().serializeToString(copy), "image/svg+xml");
  }

  #followTime() {
    const { scene, state } = this;
    this.playhead = shape("line", { class: "playhead", stroke: "var(--text)", opacity: 0.45 });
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
    this.isWhite = ink.isWhite;
    svg.setAttribute("viewBox", `0 0 ${svg.clientWidth} ${svg.clientHeight}`);
    const [left, right, top, bottom] = [46, svg.clientWidth - 18, 26, svg.clientHeight - 34];
    const [[x0, x1], [y0, y1]] = [chart.xRange, chart.yRange];
    const x = (this.x = (value) => left + ((value - x0) / (x1 - x0 || 1)) * (right - left));
    const y = (value) => bottom - ((value - y0) / (y1 - y0 || 1)) * (bottom - top);
    const text = (words, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor, fill: ink.muted }, words);
    const label = (value) => (Math.abs(value) >= 1e4 ? `${rounded(value / 1000, 6)}k` : rounded(value, 6));
    const odd = { class: "odd", stroke: ink.warning, "stroke-width": 3, opacity: 0.35 };
    const keys = chart.series.map(({ name }, n) => shape("tspan", { dx: 10, fill: ink[SERIES_COLOURS[n]] }, name));
    svg.replaceChildren(
      text(chart.yLabel, 14, 14, "start"),
      shape("text", { x: right, y: 14, "text-anchor": "end" }, ...keys),
      ...ticks(y0, y1, 4).flatMap((tick) => [
        shape("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: ink.line }),
        text(label(tick), left - 6, y(tick) + 3.5, "end"),
      ]),
      ...ticks(x0, x1, 5, this.playhead ? 1 : 0).map((tick) => text(label(tick), x(tick), bottom + 14, "middle")),
      ...Array.from(this.playhead ? this.scene.oddFrames : [], (frame) =>
        shape("line", { ...odd, x1: x(frame), x2: x(frame), y1: top, y2: bottom }),
      ),
      text(chart.xLabel, (left + right) / 2, bottom + 28, "middle"),
      ...chart.series.flatMap((series, n) => marks(series, x, y, ink[SERIES_COLOURS[n]])).reverse(),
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
  const dots = points.length > MOST_DOTS ? [] : points.map(([cx, cy]) => shape("circle", { cx, cy, r: 2, fill: colour }));
  const line = { fill: "none", stroke: colour, "stroke-width": 1.6, "stroke-linejoin": "round" };
  return [shape("polyline", { points: points.join(" "), ...line }), ...dots];
}
