// Which point a click or a key means, and what the scene says about it.

const PIXELS_TO_A_POINT = 14; // a click that is farther selects nothing

class Picker {
  constructor(viewer) {
    Object.assign(this, { viewer, scene: viewer.scene, state: viewer.state });
  }

  get #shownRows() {
    return range(...this.viewer.rowsOf(this.state.frame)).filter((row) => this.viewer.layer.shows(row));
  }

  /** Go through the points of the frame from left to right. */
  selectNext(step) {
    const { screen } = this.viewer;
    const rows = this.#shownRows.sort((one, other) => screen[3 * one] - screen[3 * other]);
    const current = rows.indexOf(this.viewer.layer.selectedRow);
    if (!rows.length) return;
    this.state.set({ focus: null });
    this.viewer.layer.select(rows.at(current < 0 ? Math.min(step, 0) : (current + step) % rows.length));
  }

  /** While a listed link is looked at, a click only tells what is there. Its own objects come first. */
  pick(x, y) {
    const { state } = this;
    const among = (rows) => {
      const distance = (n) => Math.hypot(...this.viewer.onScreen(rows[n]).map((at, axis) => at - [x, y][axis]));
      return rows[nearest(rows.length, distance, PIXELS_TO_A_POINT)];
    };
    if (state.focus) {
      const marked = this.viewer.isAtFocus ? state.focus.marks.map(({ row }) => row) : [];
      const near = this.#shownRows.filter((row) => this.viewer.isNearFocus(row));
      return state.set({ pointed: among(marked) ?? among(near) });
    }
    const row = among(this.#shownRows);
    if (row === undefined) state.set({ selected: null });
    else this.viewer.layer.select(row);
  }

  /** The row to ring and describe: the one that was clicked, or where its track is by now. */
  get ringed() {
    const { focus, pointed, frame } = this.state;
    if (!focus) return this.viewer.layer.selectedRow ?? null;
    const isMarked = this.viewer.isAtFocus && focus.marks.some(({ row }) => row === pointed);
    return isMarked || (pointed != null && this.viewer.frameOf(pointed) === frame) ? pointed : null;
  }

  get caption() {
    const { scene, state, ringed: row } = this;
    const { focus, selected } = state;
    if (row !== null) {
      const { centre } = this.viewer.camera.box;
      const place = this.viewer.place(row).map((at, axis) => `${"xyz"[axis]} ${rounded(at + centre[axis], 5)}`);
      const where = `${place.slice(0, scene.is3d ? 3 : 2).join(", ")} ${scene.unit}`;
      const mark = focus?.marks.find((each) => each.row === row && each.name);
      const name = scene.rows[row] < 0 ? "The field" : `Row ${scene.rows[row]}`;
      return `${mark ? `${mark.name} is ${mark.text}` : name} · ${where} · ${this.viewer.layer.describe(row)}`;
    }
    if (selected) return `Track ${selected.track} is not in this frame. It and its descendants are lit.`;
    if (!focus || this.viewer.isAtFocus) return focus?.message ?? "";
    return `The question is about frames ${focus.frames.map((frame) => scene.frames[frame]).join(" and ")}.`;
  }
}
