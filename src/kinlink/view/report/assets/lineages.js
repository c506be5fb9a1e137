// Lineage trees, with time running down. A click or an arrow key selects a cell and its descendants.

const MOST_LEAVES_SHOWN_WHOLE = 300;
const LEAVES_AT_FIRST = 110; // of a wider forest
const PIXELS_TO_A_BRANCH = 14; // a click that is farther selects nothing
const MARGIN = { left: 52, right: 12, top: 10, bottom: 14 };

class LineageTrees {
  /** One entry of `trees` is a track. Each comes after its parent, and `parents` holds entries. */
  constructor(trees, viewer) {
    const { scene, state } = viewer;
    Object.assign(this, { trees, viewer, scene, state, canvas: byId("trees") });
    this.nLeaves = trees.places.reduce((most, place) => Math.max(most, place), 0) + 1;
    const width = this.nLeaves <= MOST_LEAVES_SHOWN_WHOLE ? this.nLeaves : Math.max(LEAVES_AT_FIRST, trees.widest);
    this.view = { left: -0.5, width };
    byId("reset").addEventListener("click", () => this.#show(-0.5, width));
    byId("lineages").hidden = false;
    byId("lineages-note").textContent = `${trees.note} Click, drag or scroll.`;
    onGestures(this.canvas, {
      click: (x, y) => this.#pick(x, y),
      drag: (dx) => this.#show(this.view.left - dx / this.#leafWidth, this.view.width),
      zoom: (factor, x) => this.#zoom(factor, x),
    });
    onKeys(this.canvas, (event) => this.#press(event.key));
    byId("save-lineages").onclick = () => savePicture("lineages", this.canvas, (context) => this.#draw(context));
    state.watch(() => {
      if (!this.canvas.clientWidth) return;
      if (state.selected !== this.revealed) this.#reveal((this.revealed = state.selected));
      this.#draw(freshContext(this.canvas));
    });
    new ResizeObserver(() => state.set()).observe(this.canvas);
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

  #setView(left, width) {
    this.view = { left: clamp(left, -0.5, this.nLeaves - 0.5 - width), width };
  }

  #show(left, width) {
    this.#setView(left, width);
    this.state.set();
  }

  #zoom(factor, x) {
    const width = clamp(this.view.width / factor, Math.min(4, this.nLeaves), this.nLeaves);
    const before = (x - MARGIN.left) / this.#leafWidth;
    this.#show(this.view.left + before * (1 - width / this.view.width), width);
  }

  /** Scroll, and zoom out, only if some of the selected family is out of view. */
  #reveal(selected) {
    const places = this.trees.places.filter((_, track) => selected?.family.has(this.trees.ids[track])).sort();
    const [low, high] = [places[0] - 0.5, places.at(-1) + 0.5];
    if (!places.length || (low >= this.view.left && high <= this.view.left + this.view.width)) return;
    const width = Math.max(this.view.width, high - low);
    this.#setView((low + high - width) / 2, width);
  }

  #pick(atX, atY) {
    const { x, y } = this.#scales();
    const { ids, lasts } = this.trees;
    const distance = (track) => Math.hypot(x(track) - atX, clamp(atY, y(this.#top(track)), y(lasts[track])) - atY);
    const picked = nearest(ids.length, distance, PIXELS_TO_A_BRANCH);
    if (picked < 0) return this.state.set({ selected: null });
    const { frames } = this.scene;
    this.#select(picked, frames[nearest(frames.length, (n) => Math.abs(y(frames[n]) - atY))]);
  }

  /** Go to a track, at the frame of its life that is nearest to `wanted`. */
  #select(track, wanted) {
    const { ids, firsts, lasts, movies } = this.trees;
    const frame = this.scene.frames.indexOf(clamp(wanted, firsts[track], lasts[track]));
    this.viewer.showMovie(movies[track]);
    this.viewer.layer.goToTrack(ids[track], frame);
  }

  #press(key) {
    if (ZOOM_KEYS[key]) this.#zoom(ZOOM_KEYS[key], this.canvas.clientWidth / 2);
    if (!key.startsWith("Arrow")) return key in ZOOM_KEYS;
    const { ids, parents, places, firsts, lasts } = this.trees;
    const current = ids.indexOf(this.state.selected?.track);
    const now = this.scene.frames[this.state.frame];
    const beside = (side) =>
      nearest(ids.length, (track) => {
        const away = side * (places[track] - places[current]);
        return away > 0 && firsts[track] <= now && now <= lasts[track] ? away : Infinity;
      });
    const moves = {
      ArrowUp: () => parents[current],
      ArrowDown: () => parents.indexOf(current),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
    };
    const next = current < 0 ? 0 : moves[key]();
    if (next >= 0) this.#select(next, now);
    return true;
  }

  #draw(context) {
    const { trees, state, canvas } = this;
    const { x, y } = this.#scales();
    const { frames } = this.scene;
    Object.assign(context, { strokeStyle: ink.line, fillStyle: ink.muted, textAlign: "right", textBaseline: "middle" });
    for (const frame of ticks(frames[0], frames.at(-1), 6, 1)) {
      context.fillText(frame, MARGIN.left - 10, y(frame));
      strokeLine(context, MARGIN.left - 4, y(frame), canvas.clientWidth, y(frame));
    }
    context.save();
    context.rotate(-Math.PI / 2);
    context.textAlign = "center";
    context.fillText("frame", -canvas.clientHeight / 2, 10);
    context.restore();
    context.beginPath();
    context.rect(MARGIN.left - 4, 0, canvas.clientWidth, canvas.clientHeight);
    context.clip();
    context.lineWidth = clamp(this.#leafWidth / 2.5, 0.6, 2);
    const paths = Array.from({ length: 2 * SHADES }, () => new Path2D());
    trees.parents.forEach((parent, track) => {
      const [from, to] = [x(parent < 0 ? track : parent), x(track)];
      if (Math.max(from, to) < 0 || Math.min(from, to) > canvas.clientWidth) return;
      const dimmed = state.selected && !state.selected.family.has(trees.ids[track]);
      const path = paths[(trees.lineages[track] % SHADES) + (dimmed ? SHADES : 0)];
      path.moveTo(from, y(this.#top(track)));
      path.lineTo(to, y(this.#top(track)));
      path.lineTo(to, y(trees.lasts[track]));
    });
    paths.forEach((path, shade) => {
      context.globalAlpha = shade < SHADES ? 1 : 0.2;
      context.strokeStyle = ink.category[shade % SHADES];
      context.stroke(path);
    });
    Object.assign(context, { globalAlpha: 0.6, strokeStyle: ink.text, lineWidth: 1 });
    const now = frames[state.frame];
    strokeLine(context, 0, y(now), canvas.clientWidth, y(now));
    const chosen = trees.ids.indexOf(state.selected?.track);
    if (chosen < 0) return;
    Object.assign(context, { globalAlpha: 1, lineWidth: 2.5 });
    strokeLine(context, x(chosen), y(this.#top(chosen)), x(chosen), y(trees.lasts[chosen]));
    strokeRing(context, x(chosen), y(clamp(now, trees.firsts[chosen], trees.lasts[chosen])), 5);
  }
}
