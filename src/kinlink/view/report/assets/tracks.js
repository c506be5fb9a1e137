// The viewer's layer for a movie: the points of one frame, and trails that fade behind them.

const FADES = 5;
const LINKS_AT_FIRST = 5000; // the first trail is as long as shows about this many
const MOST_SPHERES = 2500; // more points than this are drawn as plain squares
const MOST_THICK_LINKS = 3000;
const MOST_TRACKS_UNTHINNED = 100; // of a selected family, while the view changes
const STEPS_AROUND_A_QUESTION = 4;
const SHORTEST_FIRST_TRAIL = 6;
const DIMMED = 0.14;
const DIMMED_IN_A_CLOSE_UP = 0.35;

class TrackLayer {
  constructor(viewer) {
    const { scene, state } = viewer;
    Object.assign(this, { viewer, scene, state, screen: viewer.screen });
    const max = Math.max(scene.frames.length - 1, 0);
    const value = clamp(Math.round((max * LINKS_AT_FIRST) / (scene.links.length / 2 || 1)), SHORTEST_FIRST_TRAIL, max);
    const label = (frames) => (frames === max ? "all" : plural(frames, "frame"));
    this.trail = offerSlider("trail", state, { max, value }, label);
  }

  shows(row) {
    return this.viewer.isInMovie(row);
  }

  /** Select the track of a row, and bring it and its descendants into view. */
  select(row) {
    const { links, tracks } = this.scene;
    const family = new Set([tracks[row]]);
    // Links are in order of time, so one pass finds every descendant.
    for (let at = 0; at < links.length; at += 2) if (family.has(tracks[links[at]])) family.add(tracks[links[at + 1]]);
    const rows = range(0, tracks.length).filter((other) => family.has(tracks[other]));
    this.viewer.camera.reveal(rows.flatMap((other) => this.viewer.place(other)));
    this.state.set({ selected: { track: tracks[row], family } });
  }

  /** Select a track in the frame nearest to `frame` in which it was seen. */
  goToTrack(track, frame) {
    const { scene, viewer } = this;
    const away = (row) => (scene.tracks[row] === track ? Math.abs(viewer.frameOf(row) - frame) : Infinity);
    const row = nearest(scene.tracks.length, away);
    this.state.set({ focus: null, playing: false, selected: null, frame: row < 0 ? frame : viewer.frameOf(row) });
    if (row >= 0) this.select(row);
  }

  /** The selected track's row in the frame that is shown, if it has one. */
  get selectedRow() {
    const { selected, frame } = this.state;
    return selected && range(...this.viewer.rowsOf(frame)).find((row) => this.scene.tracks[row] === selected.track);
  }

  describe(row) {
    const { tracks, lineages, endings } = this.scene;
    const { selected } = this.state;
    const descendants = selected?.track === tracks[row] ? selected.family.size - 1 : 0;
    const ending = endings.names[endings.ofRow[row]];
    return (
      `track ${tracks[row]} of lineage ${lineages[row]}` +
      (descendants ? ` and its ${plural(descendants, "descendant")}` : "") +
      (ending ? ` · ends early: ${ending}` : "")
    );
  }

  get key() {
    return `frame ${this.scene.frames[this.state.frame]}`;
  }

  /** The links that lead to a row (side 0) or on from it (side 1), for a few steps, as pairs of rows. */
  stepsAround(row, side) {
    const { links } = this.scene;
    const steps = [];
    let ends = new Set([row]);
    for (let n = 0; n < STEPS_AROUND_A_QUESTION; n++) {
      const next = new Set();
      for (let at = 0; at < links.length; at += 2) {
        if (!ends.has(links[at + 1 - side])) continue;
        steps.push([links[at], links[at + 1]]);
        next.add(links[at + side]);
      }
      ends = next;
    }
    return steps;
  }

  countMarks() {
    const [first, stop] = this.viewer.rowsOf(this.state.frame);
    const [oldest, newest] = this.#links(this.state.selected ? Infinity : this.trail.valueAsNumber);
    return stop - first + newest - oldest;
  }

  /** With a `stride`, only every n-th track is drawn. */
  draw(context, stride) {
    const { state, scene } = this;
    if (state.focus) return this.#drawCloseUp(context);
    const drawn = (row) => scene.tracks[row] % stride === 0 && this.shows(row);
    const opacity = state.selected ? DIMMED : 1;
    this.#drawTrails(context, drawn, this.trail.valueAsNumber, opacity);
    this.#drawPoints(context, drawn, opacity);
    if (!state.selected) return;
    const { family } = state.selected;
    const lit = (row) => family.has(scene.tracks[row]) && (family.size < MOST_TRACKS_UNTHINNED || drawn(row));
    [context.globalAlpha, context.lineWidth] = [0.9, 1.4];
    this.#strokeLinks(context, lit, 0, scene.links.length / 2);
    this.#drawPoints(context, lit, 1);
  }

  /** The range of links that end in the last `length` frames. They are sorted by their later row. */
  #links(length) {
    const { linkStarts } = this.scene;
    return [linkStarts[Math.max(this.state.frame + 1 - length, 0)], linkStarts[this.state.frame + 1]];
  }

  #drawTrails(context, drawn, length, opacity) {
    const { state } = this;
    const [oldest, newest] = this.#links(length);
    // Lines of one device pixel are several times quicker to draw.
    context.lineWidth = newest - oldest < MOST_THICK_LINKS ? 1.4 : 1 / devicePixelRatio;
    length = Math.min(length, state.frame);
    for (let fade = FADES; fade > 0; fade--) {
      const [first, stop] = [fade, fade - 1].map((age) => this.#links(Math.ceil((length * age) / FADES))[0]);
      context.globalAlpha = opacity * (1 - (0.85 * (fade - 1)) / FADES);
      this.#strokeLinks(context, drawn, first, stop);
    }
  }

  #strokeLinks(context, drawn, first, stop) {
    const { screen, scene } = this;
    this.state.colouring.paint(context, "stroke", (pathOf) => {
      for (let link = first; link < stop; link++) {
        const [earlier, later] = [scene.links[2 * link], scene.links[2 * link + 1]];
        if (!drawn(later)) continue;
        pathOf(later).moveTo(screen[3 * earlier], screen[3 * earlier + 1]);
        pathOf(later).lineTo(screen[3 * later], screen[3 * later + 1]);
      }
    });
  }

  #drawPoints(context, drawn, opacity) {
    const { screen, viewer, state } = this;
    const rows = range(...viewer.rowsOf(state.frame)).filter(drawn);
    const radius = clamp(0.16 * this.scene.separation * viewer.camera.scale, 1.2, 5.5);
    context.globalAlpha = opacity;
    if (rows.length > MOST_SPHERES || radius < 2) {
      return state.colouring.paint(context, "fill", (pathOf) => {
        const side = 1.6 * radius;
        for (const row of rows) pathOf(row).rect(screen[3 * row] - side / 2, screen[3 * row + 1] - side / 2, side, side);
      });
    }
    const depth = Math.hypot(...viewer.camera.box.size) * viewer.camera.scale || 1;
    [context.strokeStyle, context.lineWidth] = [ink.well, 1.5];
    const { colours, shades } = state.colouring;
    for (const row of rows.sort((one, other) => screen[3 * one + 2] - screen[3 * other + 2])) {
      context.fillStyle = colours[shades[row]];
      strokeRing(context, ...viewer.onScreen(row), radius * clamp(1 + screen[3 * row + 2] / depth, 0.5, 1.5));
      context.fill();
    }
  }

  /** Only what is near the listed link, since the rest of a volume would hide it; and the link with its rivals. */
  #drawCloseUp(context) {
    const { viewer, state } = this;
    const { marks, question } = state.focus;
    const near = (row) => (this.scene.is3d ? viewer.isNearFocus(row) : this.shows(row));
    const opacity = viewer.isAtFocus ? DIMMED_IN_A_CLOSE_UP : 1;
    this.#drawTrails(context, near, Math.min(this.trail.valueAsNumber, STEPS_AROUND_A_QUESTION), opacity);
    this.#drawPoints(context, near, opacity);
    if (!viewer.isAtFocus) return;
    context.globalAlpha = 1;
    question.options.forEach(({ ends, isMade }, n) => {
      [context.strokeStyle, context.lineWidth] = n ? [ink.warning, 1.5] : [ink.accent, 2.5];
      context.setLineDash(isMade ? [] : [5, 4]);
      strokeLine(context, ...ends.flatMap((mark) => viewer.onScreen(marks[mark].row)));
    });
    context.setLineDash([]);
    for (const mark of marks) {
      const colour = isAsked(mark) ? ink.accent : ink.warning;
      const [x, y] = viewer.onScreen(mark.row);
      Object.assign(context, { strokeStyle: colour, fillStyle: mark.side ? colour : ink.well, lineWidth: 2 });
      strokeRing(context, x, y, 6);
      context.fill();
      writeName(context, mark.name, ...besideMark(mark, x, y), colour, ink.well);
    }
  }
}

/** A and B are asked about, and the others are their rivals. */
const isAsked = (mark) => "AB".includes(mark.name);

/** Earlier objects are named on their left and later ones on their right, since they often nearly coincide. */
const besideMark = (mark, x, y) => [x + (mark.side ? 14 : -14), y - 12];

function writeName(context, name, x, y, colour, rim) {
  context.save();
  setFont(context, 14, 700);
  Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  writeOver(context, name, x, y, colour, rim);
  context.restore();
}
