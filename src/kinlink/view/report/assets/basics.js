// What every panel uses. All scripts are joined into one module, in the order that page.py lists them.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (number) => number.toLocaleString("en");
const rounded = (number, digits = 3) => String(Number(number.toPrecision(digits)));

const theme = getComputedStyle(document.documentElement);
const [TEXT, MUTED, LINE, WELL, ACCENT, WARNING] = ["text", "muted", "line", "well", "accent", "warning"].map(
  (name) => theme.getPropertyValue(`--${name}`),
);

/** Strings become text nodes, so nothing from a user's file is ever parsed as HTML. */
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function readContent() {
  return JSON.parse(byId("content").textContent, (_, value) => {
    if (!value?.base64Of) return value;
    const text = atob(value.bytes);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new window[value.base64Of](bytes.buffer);
  });
}

/** The smallest of 1, 2 or 5 times a power of ten that reaches `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999);
}

function ticks(low, high, most, leastStep = 0) {
  const step = Math.max(roundStep((high - low || 1) / most), leastStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, n) => (first + n) * step);
}

/** The index in `range(length)` with the smallest `distance`, if any is within `reach`; else -1. */
function nearest(length, distance, reach = Infinity) {
  let best = -1;
  for (let index = 0; index < length; index++) {
    const found = distance(index);
    if (found < reach) [best, reach] = [index, found];
  }
  return best;
}

/** Clear a canvas at the screen's resolution, and return a context that works in CSS pixels. */
function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  return context;
}

function strokeLine(context, x0, y0, x1, y1) {
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
}

/** Tell a click from a drag, and turn the wheel into a zoom factor. */
function onGestures(canvas, { click, drag, zoom }) {
  let press = null;
  canvas.onpointerdown = (event) => {
    press = { x: event.clientX, y: event.clientY, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!press) return;
    const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
    if (!press.dragged && Math.hypot(dx, dy) < 4) return;
    press = { x: event.clientX, y: event.clientY, dragged: true };
    drag(dx, dy, event);
  };
  canvas.onpointerup = (event) => {
    if (press && !press.dragged) click(event.offsetX, event.offsetY);
  };
  canvas.onlostpointercapture = () => (press = null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -120, 120) / 500), event.offsetX, event.offsetY);
  };
}

/** What the panels share. Each draws itself from it, at most once a screen refresh. */
class State {
  frame = 0; // an index into the scene's frames
  movie = 0;
  colouring = null;
  cells = null; // the selected track ids, as a Set
  focus = null; // the doubtful link that is being looked at
  message = "";
  #listeners = [];
  #pending = false;

  watch(listener) {
    this.#listeners.push(listener);
  }

  set(changes = {}) {
    Object.assign(this, changes);
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.#listeners.forEach((listener) => listener());
    });
  }
}
