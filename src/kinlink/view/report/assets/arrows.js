// The viewer's layer for a gel: an arrow for each paired bead or node of the field, and a ring for the others.

const SLABS = 10;
const MOST_THICK_ARROWS = 3000;

class ArrowLayer {
  constructor(viewer) {
    const { scene, state } = viewer;
    Object.assign(this, { viewer, scene, state, screen: viewer.screen });
    const value = Math.log2(scene.gain);
    this.gain = offerSlider("gain", state, { value }, (power) => `× ${rounded(2 ** power, 2)}`);
    if (scene.is3d) this.slab = offerSlider("slab", state, { max: SLABS }, (slab) => this.#slabLabel(slab));
  }

  /** Whether a bead is within the chosen slab of z; slab 0 is all of them. */
  shows(row) {
    const slab = this.slab?.valueAsNumber;
    if (!slab || !this.viewer.isInMovie(row)) return this.viewer.isInMovie(row);
    const height = this.scene.positions[3 * row + 2] / this.viewer.camera.box.size[2] + 0.5;
    return clamp(Math.ceil(height * SLABS), 1, SLABS) === slab;
  }

  select(row) {
    this.state.set({ selected: { row } });
  }

  get selectedRow() {
    return this.state.selected?.row;
  }

  describe(row) {
    const { vectors, rows, colourings } = this.scene;
    if (Number.isNaN(vectors[3 * row])) return rows[row] < 0 ? "the images show too little here" : "no partner";
    return colourings
      .filter(({ values }) => !Number.isNaN(values[row]))
      .map(({ name, unit, values }) => `${name} ${rounded(values[row])}${unit === "%" ? unit : ` ${this.scene.unit}`}`)
      .join(" · ");
  }

  /** What a picture must say for its marks to be understood. */
  get key() {
    return `arrows × ${rounded(2 ** this.gain.valueAsNumber, 2)} · grey rings: not measured`;
  }

  countMarks() {
    const [first, stop] = this.viewer.rowsOf(this.state.frame);
    return 2 * (stop - first);
  }

  draw(context, stride) {
    const { state, viewer } = this;
    const rows = range(...viewer.rowsOf(state.frame));
    const shown = rows.filter((row) => row % stride === 0 && this.shows(row));
    context.globalAlpha = state.focus ? DIMMED : 0.9;
    this.#drawArrows(context, shown, shown.length < MOST_THICK_ARROWS ? 1.3 : 1 / devicePixelRatio);
    context.globalAlpha = 1;
    if (state.focus) this.#drawArrows(context, rows.filter((row) => viewer.isNearFocus(row)), 1.8);
    if (state.focus) viewer.highlight(context, state.focus.marks[0].row, ink.text);
  }

  #slabLabel(slab) {
    const { centre, size } = this.viewer.camera.box;
    return slab ? `z ${rounded(centre[2] + size[2] * ((slab - 0.5) / SLABS - 0.5))} ${this.scene.unit}` : "all";
  }

  #drawArrows(context, rows, width) {
    const { screen, scene, viewer } = this;
    const [right, down] = viewer.camera.axes;
    const scale = viewer.camera.scale * 2 ** this.gain.valueAsNumber;
    context.lineWidth = width;
    this.state.colouring.paint(context, "stroke", (pathOf) => {
      for (const row of rows) {
        const vector = scene.vectors.subarray(3 * row, 3 * row + 3);
        const [dx, dy] = [dot(vector, right) * scale, dot(vector, down) * scale];
        traceArrow(pathOf(row), screen[3 * row], screen[3 * row + 1], dx, dy);
      }
    });
  }
}

function traceArrow(path, x, y, dx, dy) {
  const length = Math.hypot(dx, dy);
  if (Number.isNaN(length)) {
    path.moveTo(x + 2, y);
    return path.arc(x, y, 2, 0, 2 * Math.PI);
  }
  if (length < 1.5) return path.rect(x - 0.5, y - 0.5, 1, 1);
  path.moveTo(x, y);
  path.lineTo(x + dx, y + dy);
  if (length < 5) return;
  const head = Math.min(0.3, 7 / length);
  path.moveTo(x + dx - head * (dx + dy / 2), y + dy - head * (dy - dx / 2));
  path.lineTo(x + dx, y + dy);
  path.lineTo(x + dx - head * (dx - dy / 2), y + dy - head * (dy + dx / 2));
}
