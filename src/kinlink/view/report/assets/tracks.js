// The viewer's layer for a movie: the points of one frame, and trails that fade behind them.

const FADES = 5;
const LINKS_AT_FIRST = 5000; // the first trail is as long as shows about this many
const MOST_SPHERES = 2500; // more points than this are drawn as plain squares
const DIMMED = 0.14;

class TrackLayer {
  constructor(viewer) {
    const { scene, state } = viewer;
    Object.assign(this, { viewer, scene, state, screen: viewer.screen });
    const max = Math.max(scene.frames.length - 1, 0);
    const value = clamp(Math.round((max * LINKS_AT_FIRST) / (scene.links.length / 2 || 1)), 6, max);
    this.trail = offerSlider("trail", state, { max, value }, (frames) => (frames === max ? "all" : frames));
  }

  shows(row) {
    return this.viewer.isInMovie(row);
  }

  select(row) {
    const { tracks, lineages, endings } = this.scene;
    const family = tracks.filter((_, other) => lineages[other] === lineages[row]);
    this.state.set({ cells: new Set(family) });
    const ending = endings?.names[endings.ofRow[row]];
    return `track ${tracks[row]} of lineage ${lineages[row]}${ending ? ` · its end: ${ending}` : ""}`;
  }

  countMarks() {
    const [first, stop] = this.viewer.rowsOf(this.state.frame);
    const [oldest, newest] = this.#links(this.state.cells ? Infinity : this.trail.valueAsNumber);
    return stop - first + newest - oldest;
  }

  /** With a `stride`, only every n-th track is drawn. */
  draw(context, stride) {
    const { state, scene, viewer } = this;
    const drawn = (row) => scene.tracks[row] % stride === 0 && this.shows(row);
    const opacity = state.focus || state.cells ? DIMMED : 1;
    this.#drawTrails(context, drawn, this.trail.valueAsNumber, opacity);
    this.#drawPoints(context, drawn, opacity);
    if (state.cells) {
      const few = state.cells.size < 100;
      const selected = (row) => state.cells.has(scene.tracks[row]) && (few || drawn(row));
      this.#drawTrails(context, selected, state.frame, 1);
      this.#drawPoints(context, selected, 1);
    } else if (state.focus) {
      const near = (row) => viewer.isNearFocus(row);
      this.#drawTrails(context, near, Math.min(this.trail.valueAsNumber, 4), 0.9);
      this.#drawFocus(context);
      this.#drawPoints(context, near, 1);
    }
  }

  /** The range of links that end in the last `length` frames. They are sorted by their later row. */
  #links(length) {
    const { linkStarts } = this.scene;
    return [linkStarts[Math.max(this.state.frame + 1 - length, 0)], linkStarts[this.state.frame + 1]];
  }

  #drawTrails(context, drawn, length, opacity) {
    const { screen, scene, state } = this;
    const [oldest, newest] = this.#links(length);
    // Lines of one device pixel are several times quicker to draw.
    context.lineWidth = newest - oldest < 3000 || state.focus ? 1.4 : 1 / devicePixelRatio;
    length = Math.min(length, state.frame);
    for (let fade = FADES; fade > 0; fade--) {
      const [first, stop] = [fade, fade - 1].map((age) => this.#links(Math.ceil((length * age) / FADES))[0]);
      context.globalAlpha = opacity * (1 - (0.85 * (fade - 1)) / FADES);
      state.colouring.paint(context, "stroke", (pathOf) => {
        for (let link = first; link < stop; link++) {
          const [earlier, later] = [scene.links[2 * link], scene.links[2 * link + 1]];
          if (!drawn(later)) continue;
          pathOf(later).moveTo(screen[3 * earlier], screen[3 * earlier + 1]);
          pathOf(later).lineTo(screen[3 * later], screen[3 * later + 1]);
        }
      });
    }
  }

  #drawPoints(context, drawn, opacity) {
    const { screen, viewer, state } = this;
    const [first, stop] = viewer.rowsOf(state.frame);
    const rows = Array.from({ length: stop - first }, (_, n) => first + n).filter(drawn);
    const radius = clamp(0.16 * this.scene.separation * viewer.camera.scale, 1.2, 5.5);
    context.globalAlpha = opacity;
    if (rows.length > MOST_SPHERES || radius < 2) {
      return state.colouring.paint(context, "fill", (pathOf) => {
        const side = 1.6 * radius;
        for (const row of rows) pathOf(row).rect(screen[3 * row] - side / 2, screen[3 * row + 1] - side / 2, side, side);
      });
    }
    const depth = Math.hypot(...this.scene.size) * viewer.camera.scale || 1;
    [context.strokeStyle, context.lineWidth] = [WELL, 1.5];
    for (const row of rows.sort((one, other) => screen[3 * one + 2] - screen[3 * other + 2])) {
      context.fillStyle = state.colouring.colours[state.colouring.shades[row]];
      viewer.ring(context, row, radius * clamp(1 + screen[3 * row + 2] / depth, 0.5, 1.5));
      context.fill();
    }
  }

  /** The link itself, and rings where its rivals were in the earlier frame. */
  #drawFocus(context) {
    const { screen, viewer } = this;
    const { earlier, later, earlierFrame } = this.state.focus;
    const [first, stop] = viewer.rowsOf(earlierFrame);
    [context.globalAlpha, context.strokeStyle, context.lineWidth] = [1, MUTED, 1.2];
    for (let row = first; row < stop; row++) if (viewer.isNearFocus(row)) viewer.ring(context, row, 4.5);
    [context.strokeStyle, context.lineWidth] = ["white", 2.5];
    strokeLine(context, screen[3 * earlier], screen[3 * earlier + 1], screen[3 * later], screen[3 * later + 1]);
    viewer.ring(context, earlier, 4.5);
    viewer.ring(context, later, 9);
  }
}
