// Lineage trees, with time running down. A click selects a cell and its descendants.

const MOST_LEAVES_SHOWN_WHOLE = 300;
const LEAVES_AT_FIRST = 110; // of a wider forest
const MARGIN = { left: 40, right: 12, top: 10, bottom: 14 };

class Trees {
  /** One entry of `trees` is a track. Each comes after its parent, and `parents` holds entries. */
  constructor(trees, scene, state) {
    Object.assign(this, { trees, scene, state, canvas: byId("trees") });
    this.nLeaves = trees.places.reduce((most, place) => Math.max(most, place), 0) + 1;
    const width = this.nLeaves <= MOST_LEAVES_SHOWN_WHOLE ? this.nLeaves : Math.max(LEAVES_AT_FIRST, trees.widest);
    this.view = { left: -0.5, width };
    byId("lineages").hidden = false;
    byId("lineages-note").textContent = `${trees.note} Click a branch; drag or scroll for more.`;
    onGestures(this.canvas, {
      click: (x, y) => this.#pick(x, y),
      drag: (dx) => this.#show(this.view.left - dx / this.#leafWidth, this.view.width),
      zoom: (factor, x) => {
        const width = clamp(this.view.width / factor, Math.min(4, this.nLeaves), this.nLeaves);
        const before = (x - MARGIN.left) / this.#leafWidth;
        this.#show(this.view.left + before * (1 - width / this.view.width), width);
      },
    });
    state.watch(() => this.#draw());
  }

  get #leafWidth() {
    return (this.canvas.clientWidth - MARGIN.left - MARGIN.right) / this.view.width;
  }

  /** Functions from a track to its x, and from a frame number to its y. */
  #scales() {
    const { frames } = this.scene;
    const leafWidth = this.#leafWidth;
    const frameHeight = (this.canvas.clientHeight - MARGIN.top - MARGIN.bottom) / (frames.at(-1) - frames[0]);
    return {
      x: (track) => MARGIN.left + (this.trees.places[track] - this.view.left) * leafWidth,
      y: (frame) => MARGIN.top + (frame - frames[0]) * frameHeight,
    };
  }

  /** A branch hangs from where its parent ends. */
  #top(track) {
    const { parents, firsts, lasts } = this.trees;
    return parents[track] < 0 ? firsts[track] : lasts[parents[track]];
  }

  #show(left, width) {
    this.view = { left: clamp(left, -0.5, this.nLeaves - 0.5 - width), width };
    this.state.set();
  }

  #pick(atX, atY) {
    const { ids, parents, lineages, firsts, lasts } = this.trees;
    const { x, y } = this.#scales();
    const distance = (track) => Math.hypot(x(track) - atX, clamp(atY, y(this.#top(track)), y(lasts[track])) - atY);
    const picked = nearest(ids.length, distance, 14);
    if (picked < 0) return this.state.set({ cells: null, message: "" });
    const cells = new Set([ids[picked]]);
    let end = lasts[picked];
    parents.forEach((parent, track) => {
      if (!cells.has(ids[parent])) return;
      cells.add(ids[track]);
      end = Math.max(end, lasts[track]);
    });
    // Move in time only as far as it takes to see some of these cells.
    const { frames } = this.scene;
    const wanted = clamp(frames[this.state.frame], firsts[picked], end);
    const frame = nearest(frames.length, (n) => Math.abs(frames[n] - wanted));
    const family = cells.size > 1 ? ` and its ${count(cells.size - 1)} descendants` : "";
    const message = `Track ${ids[picked]} of lineage ${lineages[picked]}${family}`;
    this.state.set({ cells, frame, movie: this.trees.movies[picked], focus: null, message });
  }

  #draw() {
    const { trees, state, canvas } = this;
    const context = freshContext(canvas);
    const { x, y } = this.#scales();
    const { frames } = this.scene;
    Object.assign(context, { strokeStyle: LINE, fillStyle: MUTED, textAlign: "right", textBaseline: "middle" });
    for (const frame of ticks(frames[0], frames.at(-1), 6, 1)) {
      context.fillText(frame, MARGIN.left - 10, y(frame));
      strokeLine(context, MARGIN.left - 4, y(frame), canvas.clientWidth, y(frame));
    }
    context.beginPath();
    context.rect(MARGIN.left - 4, 0, canvas.clientWidth, canvas.clientHeight);
    context.clip();
    context.lineWidth = clamp(this.#leafWidth / 2.5, 0.6, 2);
    const paths = Array.from({ length: 2 * SHADES }, () => new Path2D());
    trees.parents.forEach((parent, track) => {
      const [from, to] = [x(parent < 0 ? track : parent), x(track)];
      if (Math.max(from, to) < 0 || Math.min(from, to) > canvas.clientWidth) return;
      const dimmed = state.cells && !state.cells.has(trees.ids[track]);
      const path = paths[(trees.lineages[track] % SHADES) + (dimmed ? SHADES : 0)];
      path.moveTo(from, y(this.#top(track)));
      path.lineTo(to, y(this.#top(track)));
      path.lineTo(to, y(trees.lasts[track]));
    });
    paths.forEach((path, shade) => {
      context.globalAlpha = shade < SHADES ? 1 : 0.2;
      context.strokeStyle = PALETTES.category[shade % SHADES];
      context.stroke(path);
    });
    Object.assign(context, { globalAlpha: 0.6, strokeStyle: TEXT, lineWidth: 1 });
    strokeLine(context, 0, y(frames[state.frame]), canvas.clientWidth, y(frames[state.frame]));
  }
}
