// What every panel uses. All scripts are joined into one module, in the order that page.py lists them.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (number) => number.toLocaleString("en");
const rounded = (number, digits = 3) => String(Number(number.toPrecision(digits)));
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const range = (first, stop) => Array.from({ length: stop - first }, (_, n) => first + n);

const PIXELS_OF_A_DRAG = 4; // a pointer that moves less has clicked
const ZOOM_A_KEY = 1.25;
const ZOOM_KEYS = { "+": ZOOM_A_KEY, "=": ZOOM_A_KEY, "-": 1 / ZOOM_A_KEY };

/** Strings become text nodes, so nothing from a user's file is ever parsed as HTML. */
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

const note = (text, tag = "p") => Object.assign(element(tag, text), { className: "note" });
const card = (...children) => Object.assign(element("section", ...children), { className: "card" });
const button = (onclick, ...children) => Object.assign(element("button", ...children), { onclick });

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

function readContent() {
  return JSON.parse(byId("content").textContent, (_, value) =>
    value?.base64Of ? new window[value.base64Of](bytesOf(value.bytes).buffer) : value,
  );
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

/** Clear a canvas, and return a context that works in the CSS pixels of `shown`. */
function freshContext(canvas, shown = canvas, resolution = devicePixelRatio) {
  [canvas.width, canvas.height] = [shown.clientWidth * resolution, shown.clientHeight * resolution];
  const context = canvas.getContext("2d");
  context.scale(resolution, resolution);
  setFont(context, 11);
  return context;
}

function setFont(context, size, weight = 400) {
  context.font = `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;
}

/** Write text with a rim, so that it can be read over anything. */
function writeOver(context, text, x, y, colour, rim) {
  context.save();
  Object.assign(context, { fillStyle: colour, strokeStyle: rim, lineWidth: 3, lineJoin: "round" });
  context.setLineDash([]);
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
  context.restore();
}

function strokeRing(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.stroke();
}

/** A bar of a round length, at least `least` pixels long, and its length in words. */
function drawScaleBar(context, x, y, least, scale, unit, colour, rim) {
  const length = roundStep(least / scale);
  Object.assign(context, { fillStyle: colour, textAlign: "left", textBaseline: "middle" });
  context.fillRect(x, y - 1, length * scale, 2);
  writeOver(context, `${rounded(length)} ${unit}`, x + 6 + length * scale, y, colour, rim);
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
    if (!press.dragged && Math.hypot(dx, dy) < PIXELS_OF_A_DRAG) return;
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

/** Call `act(event)` for each key but the browser's own. It returns true for the keys that it used. */
function onKeys(target, act) {
  target.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.target.matches("select")) return;
    if (act(event)) event.preventDefault();
  });
}

/** What the panels share. Each draws itself from it, at most once a screen refresh. */
class State {
  frame = 0; // an index into the scene's frames
  movie = 0;
  colouring = null;
  playing = false;
  selected = null; // what was clicked: { row } of a bead, or { track, family } with the ids of it and its descendants
  focus = null; // the entry of a list that is being looked at
  pointed = null; // a row that was clicked meanwhile
  #listeners = [];
  #pending = false;

  watch(listener) {
    this.#listeners.push(listener);
  }

  set(changes = {}) {
    Object.assign(this, changes);
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => this.drawNow());
  }

  drawNow() {
    this.#pending = false;
    this.#listeners.forEach((listener) => listener());
  }
}
