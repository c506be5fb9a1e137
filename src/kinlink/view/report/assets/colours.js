// Values are put into a few shades, so that all marks of one shade are drawn as one path.

const SHADES = 24;
const NO_VALUE = "#5a667c";

function ramp(...stops) {
  const channels = stops.map((stop) => stop.match(/\w\w/g).map((hex) => parseInt(hex, 16)));
  return Array.from({ length: SHADES }, (_, shade) => {
    const at = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(at), stops.length - 2);
    const mixed = channels[below].map((value, n) => value + (channels[below + 1][n] - value) * (at - below));
    return `rgb(${mixed.map(Math.round)})`;
  });
}

const PALETTES = {
  // The golden angle keeps consecutive ids far apart in hue.
  category: Array.from({ length: SHADES }, (_, n) => `hsl(${172 + n * 137.5} 72% ${[62, 70, 66][n % 3]}%)`),
  amount: ramp("#3b4a9c", "#2f86c9", "#3fc6b7", "#b5e06c", "#ffe9a0"),
  signed: ramp("#6cc4ff", "#3f7fc4", "#4d566b", "#cf6a4a", "#ffb070"),
  trust: ramp("#ff5470", "#ff8a50", "#ffd166", "#3f9fa8"),
};

class Colouring {
  constructor({ name, palette, values, low, high }) {
    Object.assign(this, { name, low, high, isScale: palette !== "category" });
    this.colours = [...PALETTES[palette], NO_VALUE];
    this.shades = Uint8Array.from(values, (value) => this.shadeOf(value));
  }

  shadeOf(value) {
    if (Number.isNaN(value)) return SHADES;
    if (!this.isScale) return value % SHADES;
    return clamp(Math.floor(((value - this.low) / (this.high - this.low || 1)) * SHADES), 0, SHADES - 1);
  }

  /** Call `trace(pathOf)`, which adds marks to `pathOf(row)`, then stroke or fill each shade once. */
  paint(context, how, trace) {
    const paths = this.colours.map(() => new Path2D());
    trace((row) => paths[this.shades[row]]);
    paths.forEach((path, shade) => {
      context.strokeStyle = context.fillStyle = this.colours[shade];
      context[how](path);
    });
  }

  showLegend(legend) {
    const [low, bar, high] = legend.children;
    legend.hidden = !this.isScale;
    if (!this.isScale) return;
    [low.textContent, high.textContent] = [rounded(this.low), rounded(this.high)];
    bar.style.background = `linear-gradient(90deg, ${this.colours.slice(0, SHADES)})`;
  }
}
