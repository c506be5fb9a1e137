// Values are put into a few shades, so that all marks of one shade are drawn as one path.

const SHADES = 24;

function ramp(...stops) {
  const channels = stops.map((stop) => stop.match(/\w\w/g).map((hex) => parseInt(hex, 16)));
  return Array.from({ length: SHADES }, (_, shade) => {
    const at = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(at), stops.length - 2);
    const mixed = channels[below].map((value, n) => value + (channels[below + 1][n] - value) * (at - below));
    return `rgb(${mixed.map(Math.round)})`;
  });
}

// The golden angle keeps consecutive ids far apart in hue.
const hues = (lightness) => range(0, SHADES).map((n) => `hsl(${172 + n * 137.5} 72% ${lightness + [0, 8, 4][n % 3]}%)`);

const ON_DARK = {
  category: hues(62),
  amount: ramp("#3b4a9c", "#2f86c9", "#3fc6b7", "#b5e06c", "#ffe9a0"),
  signed: ramp("#6cc4ff", "#3f7fc4", "#4d566b", "#cf6a4a", "#ffb070"),
  trust: ramp("#ff5470", "#ff8a50", "#ffd166", "#3f9fa8"),
  noValue: "#8791a5",
};
const ON_WHITE = {
  category: hues(36),
  amount: ramp("#a9b8e0", "#3f8fd0", "#7a4fb5", "#c8325f", "#7a1010"),
  signed: ramp("#12509e", "#5c9bd6", "#c3c7d0", "#e08060", "#a82810"),
  trust: ramp("#d01040", "#ee7020", "#d9a800", "#2a8f98"),
  noValue: "#707888",
};

/** The colours of the style sheet and the palettes, for the background that is in use. */
const ink = {};

function useBackground(isWhite) {
  document.documentElement.classList.toggle("white", isWhite);
  const style = getComputedStyle(document.documentElement);
  for (const name of ["text", "muted", "line", "well", "accent", "second", "warning"]) {
    ink[name] = style.getPropertyValue(`--${name}`);
  }
  Object.assign(ink, isWhite ? ON_WHITE : ON_DARK, { isWhite });
}

class Colouring {
  constructor({ name, unit, palette, values, low, high, clipped }) {
    Object.assign(this, { name, palette, low, high, isScale: palette !== "category" });
    this.shades = Uint8Array.from(values, (value) => this.shadeOf(value));
    // An end of the scale that some values pass says so.
    this.ends = [low, high].map((value, end) => (clipped[end] ? ["≤ ", "≥ "][end] : "") + rounded(value));
    this.title = this.isScale ? name + (unit && ` (${unit})`) : `one colour for each ${name}`;
  }

  get colours() {
    return [...ink[this.palette], ink.noValue];
  }

  shadeOf(value) {
    if (Number.isNaN(value)) return SHADES;
    if (!this.isScale) return value % SHADES;
    return clamp(Math.floor(((value - this.low) / (this.high - this.low || 1)) * SHADES), 0, SHADES - 1);
  }

  /** Call `trace(pathOf)`, which adds marks to `pathOf(row)`, then stroke or fill each shade once. */
  paint(context, how, trace) {
    const { colours } = this;
    const paths = colours.map(() => new Path2D());
    trace((row) => paths[this.shades[row]]);
    paths.forEach((path, shade) => {
      context.strokeStyle = context.fillStyle = colours[shade];
      context[how](path);
    });
  }

  showLegend(legend) {
    const [title, low, bar, high] = legend.children;
    [title.textContent, low.textContent, high.textContent] = [this.title, ...this.ends];
    low.hidden = bar.hidden = high.hidden = !this.isScale;
    bar.style.background = `linear-gradient(90deg, ${ink[this.palette]})`;
  }

  /** The same legend for a saved picture, hanging from its upper right corner. */
  drawLegend(context, right, top) {
    const write = (text, x, y) => writeOver(context, text, x, y, ink.text, ink.well);
    Object.assign(context, { textAlign: "right", textBaseline: "middle" });
    write(this.title, right, top);
    if (!this.isScale) return;
    const step = 5;
    const left = right - context.measureText(this.ends[1]).width - 6 - SHADES * step;
    ink[this.palette].forEach((colour, shade) => {
      context.fillStyle = colour;
      context.fillRect(left + shade * step, top + 14, step + 0.5, 8);
    });
    write(this.ends[0], left - 6, top + 18);
    write(this.ends[1], right, top + 18);
  }
}
