// The large panel: a camera, its controls, and a layer that draws either tracks or arrows.

const MARKS_IN_MOTION = 12000; // drawn while the view changes; the rest follow once it is still
const MS_UNTIL_STILL = 200;
const MS_A_FRAME = 80;
const PIXELS_A_KEY = 30;
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class Viewer {
  constructor(scene, state) {
    Object.assign(this, { scene, state, canvas: byId("scene") });
    this.camera = new Camera(scene, this.canvas);
    this.screen = new Float32Array(scene.positions.length);
    this.layer = new (scene.vectors ? ArrowLayer : TrackLayer)(this);
    this.picker = new Picker(this);
    if (scene.movies) this.#setUpMovies();
    this.#setUpColours();
    this.#setUpTime();
    this.#setUpCamera();
    onKeys(this.canvas, (event) => this.#press(event));
    byId("save-scene").onclick = () => this.#save();
    state.watch(() => this.#redraw(MARKS_IN_MOTION));
    new ResizeObserver(() => state.set()).observe(this.canvas);
  }

  /** Rows are sorted by frame: these are the first row of one, and the first after it. */
  rowsOf(frame) {
    return [this.scene.frameStarts[frame] ?? 0, this.scene.frameStarts[frame + 1] ?? 0];
  }

  frameOf(row) {
    const { frameStarts } = this.scene;
    let [low, high] = [0, frameStarts.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      [low, high] = frameStarts[middle] <= row ? [middle, high] : [low, middle];
    }
    return low;
  }

  onScreen(row) {
    return [this.screen[3 * row], this.screen[3 * row + 1]];
  }

  place(row) {
    return [...this.scene.positions.subarray(3 * row, 3 * row + 3)];
  }

  isInMovie(row) {
    return !this.scene.movies || this.scene.movies.ofRow[row] === this.state.movie;
  }

  /** Whether a row is close to the link in focus. In 3D, much that looks close is not. */
  isNearFocus(row) {
    const { positions } = this.scene;
    const { centre, radius } = this.state.focus;
    const away = (axis) => positions[3 * row + axis] - centre[axis];
    return Math.hypot(away(0), away(1), away(2)) <= radius && this.isInMovie(row);
  }

  /** Whether the frame that is shown is one of those of the link in focus. */
  get isAtFocus() {
    const { focus, frame } = this.state;
    return focus.frames[0] <= frame && frame <= focus.frames[1];
  }

  lookAt(focus) {
    this.showMovie(focus.movie);
    this.camera.closeIn(focus.centre, focus.radius);
    this.state.set({ focus, frame: focus.frames[1], playing: false, selected: null, pointed: null });
  }

  /** Fit another movie to the view, at a frame that it has. */
  showMovie(movie) {
    if (movie === this.state.movie) return;
    this.camera.showMovie(movie);
    const { ofRow } = this.scene.movies;
    const [first, last] = [ofRow.indexOf(movie), ofRow.lastIndexOf(movie)];
    const frame = first < 0 ? this.state.frame : clamp(this.state.frame, this.frameOf(first), this.frameOf(last));
    this.state.set({ movie, frame, focus: null, selected: null });
  }

  highlight(context, row, colour) {
    Object.assign(context, { globalAlpha: 1, strokeStyle: colour, lineWidth: 2 });
    strokeRing(context, ...this.onScreen(row), 10);
  }

  #setUpMovies() {
    const { title, names } = this.scene.movies;
    const menu = byId("movie");
    menu.parentElement.hidden = false;
    menu.previousElementSibling.textContent = title;
    menu.append(...names.map((name) => element("option", name)));
    menu.onchange = () => this.showMovie(menu.selectedIndex);
    this.state.watch(() => (menu.selectedIndex = this.state.movie));
  }

  #setUpColours() {
    const colourings = this.scene.colourings.map((each) => new Colouring(each));
    const menu = byId("colouring");
    menu.append(...colourings.map(({ name }) => element("option", name)));
    menu.onchange = () => this.state.set({ colouring: colourings[menu.selectedIndex] });
    menu.onchange();
    this.state.watch(() => this.state.colouring.showLegend(byId("legend")));
  }

  #setUpTime() {
    const { state, scene } = this;
    const slider = byId("time");
    byId("timeline").hidden = scene.frames.length < 2;
    const lastOfFirstMovie = scene.movies?.ofRow.lastIndexOf(0) ?? -1;
    slider.max = Math.max(scene.frames.length - 1, 0);
    state.frame = lastOfFirstMovie < 0 ? Number(slider.max) : this.frameOf(lastOfFirstMovie);
    slider.oninput = () => state.set({ frame: slider.valueAsNumber, playing: false });
    byId("play").onclick = () => state.set({ playing: !state.playing });
    setInterval(() => state.playing && state.set({ frame: (state.frame + 1) % scene.frames.length }), MS_A_FRAME);
    state.watch(() => {
      slider.value = state.frame;
      byId("play").textContent = state.playing ? "Pause" : "Play";
      byId("frame").value = `frame ${scene.frames[state.frame]}`;
    });
  }

  #setUpCamera() {
    const { camera, state, scene } = this;
    const redrawing = (action) => (...given) => {
      action(...given);
      state.set();
    };
    const face = (tilt) => {
      camera.face(0, tilt);
      if (state.focus) camera.closeIn(state.focus.centre, state.focus.radius);
    };
    onGestures(this.canvas, {
      click: (x, y) => this.picker.pick(x, y),
      drag: (dx, dy, event) => this.#drag(dx, dy, event.shiftKey),
      zoom: redrawing((factor, x, y) => camera.zoomAt(factor, x, y)),
    });
    byId("top").hidden = byId("side").hidden = !scene.is3d;
    byId("top").onclick = redrawing(() => face(0));
    byId("side").onclick = redrawing(() => face(Math.PI / 2));
    byId("reset").onclick = () => {
      camera.reset();
      state.set({ focus: null, selected: null });
    };
    addEventListener("keydown", (event) => event.key === "Escape" && byId("reset").click());
    byId("hint").textContent = `${scene.is3d ? "Drag to turn · shift-drag" : "Drag"} to move · scroll to zoom`;
  }

  #drag(dx, dy, moves) {
    this.camera[this.scene.is3d && !moves ? "rotate" : "pan"](dx, dy);
    this.state.set();
  }

  /** Plain ↑ and ↓ are left to the list. */
  #press({ key, shiftKey, altKey }) {
    const { state, canvas } = this;
    const [dx, dy] = ARROW_KEYS[key] ?? [0, 0];
    if (shiftKey && (dx || dy)) this.#drag(dx * PIXELS_A_KEY, dy * PIXELS_A_KEY, altKey);
    else if (dx && !altKey) state.set({ frame: clamp(state.frame + dx, 0, byId("time").max), playing: false });
    else if (ZOOM_KEYS[key]) this.camera.zoomAt(ZOOM_KEYS[key], canvas.clientWidth / 2, canvas.clientHeight / 2);
    else if (key === " ") state.set({ playing: !state.playing });
    else if (key === "Enter") this.picker.selectNext(shiftKey ? -1 : 1);
    else return false;
    state.set();
    return true;
  }

  get #key() {
    const { focus } = this.state;
    return focus?.question && this.isAtFocus ? "hollow: before · filled: after · dashed: not linked" : this.layer.key;
  }

  #save() {
    savePicture("scene", this.canvas, (context) => {
      this.#draw(context, Infinity);
      this.state.colouring.drawLegend(context, this.canvas.clientWidth - 14, 16);
    });
  }

  #redraw(mostMarks) {
    clearTimeout(this.refinement);
    const isThinned = this.#draw(freshContext(this.canvas), mostMarks);
    if (isThinned) this.refinement = setTimeout(() => this.#redraw(Infinity), MS_UNTIL_STILL);
    const { caption } = this.picker;
    if (byId("selection").textContent !== caption) byId("selection").textContent = caption;
  }

  #draw(context, mostMarks) {
    this.camera.project(this.scene.positions, this.screen);
    if (!this.screen.length) return false;
    this.#drawBox(context);
    const stride = Math.max(1, Math.ceil(this.layer.countMarks() / mostMarks));
    context.save();
    this.layer.draw(context, stride);
    const { ringed } = this.picker;
    if (ringed !== null) this.highlight(context, ringed, ink.text);
    context.restore();
    this.#drawScale(context);
    return stride > 1;
  }

  #drawBox(context) {
    const corners = this.camera.project(this.camera.corners.flat());
    const at = (corner) => [corners[3 * corner], corners[3 * corner + 1]];
    context.strokeStyle = ink.line;
    for (let corner = 0; corner < 8; corner++) {
      for (const bit of [1, 2, 4]) if (corner & bit) strokeLine(context, ...at(corner), ...at(corner ^ bit));
    }
  }

  /** A scale bar, the key to the marks, and the directions of the axes. */
  #drawScale(context) {
    const { scale, axes } = this.camera;
    const bottom = this.canvas.clientHeight - 16;
    drawScaleBar(context, 16, bottom, 45, scale, this.scene.unit, ink.text, ink.well);
    writeOver(context, this.#key, 16, bottom - 17, ink.muted, ink.well);
    Object.assign(context, { strokeStyle: ink.muted, fillStyle: ink.muted, textAlign: "center" });
    [..."xyz"].forEach((name, axis) => {
      const [dx, dy] = [axes[0][axis], axes[1][axis]];
      if (Math.hypot(dx, dy) < 0.1) return;
      strokeLine(context, 40, bottom - 66, 40 + 20 * dx, bottom - 66 + 20 * dy);
      context.fillText(name, 40 + 28 * dx, bottom - 66 + 28 * dy);
    });
  }
}

/** Show a slider of the viewer's bar, and keep `label(value)` written beside it. Reset puts it back. */
function offerSlider(id, state, attributes, label) {
  const slider = Object.assign(byId(id), attributes);
  slider.parentElement.hidden = false;
  slider.oninput = () => state.set();
  const { value } = slider;
  byId("reset").addEventListener("click", () => (slider.value = value));
  state.watch(() => (slider.nextElementSibling.value = label(slider.valueAsNumber)));
  return slider;
}
