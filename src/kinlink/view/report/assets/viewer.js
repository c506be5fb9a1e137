// The large panel: a camera, its controls, and a layer that draws either tracks or arrows.

const MARKS_IN_MOTION = 12000; // drawn while the view changes; the rest follow once it is still
const MS_UNTIL_STILL = 200;
const MS_A_FRAME = 80;

class Viewer {
  constructor(scene, state) {
    Object.assign(this, { scene, state, canvas: byId("scene") });
    this.camera = new Camera(scene, this.canvas);
    this.screen = new Float32Array(scene.positions.length);
    this.layer = new (scene.vectors ? ArrowLayer : TrackLayer)(this);
    if (scene.movies) this.#setUpMovies();
    this.#setUpColours();
    this.#setUpTime();
    this.#setUpCamera();
    state.watch(() => this.#draw(MARKS_IN_MOTION));
    new ResizeObserver(() => state.set()).observe(this.canvas);
  }

  /** Rows are sorted by frame: these are the first row of one, and the first after it. */
  rowsOf(frame) {
    return [this.scene.frameStarts[frame] ?? 0, this.scene.frameStarts[frame + 1] ?? 0];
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

  lookAt(focus) {
    this.camera.closeIn(focus.centre, focus.radius);
    this.state.set({ focus, frame: focus.frame, movie: focus.movie, cells: null, message: focus.message });
  }

  ring(context, row, radius) {
    context.beginPath();
    context.arc(this.screen[3 * row], this.screen[3 * row + 1], radius, 0, 2 * Math.PI);
    context.stroke();
  }

  #setUpMovies() {
    const { title, names } = this.scene.movies;
    const menu = byId("movie");
    menu.parentElement.hidden = false;
    menu.previousElementSibling.textContent = title;
    menu.append(...names.map((name) => element("option", name)));
    menu.onchange = () => this.state.set({ movie: menu.selectedIndex, focus: null, cells: null, message: "" });
    this.state.watch(() => (menu.selectedIndex = this.state.movie));
  }

  #setUpColours() {
    const colourings = this.scene.colourings.map((each) => new Colouring(each));
    const menu = byId("colouring");
    menu.append(...colourings.map(({ name }) => element("option", name)));
    menu.onchange = () => {
      this.state.set({ colouring: colourings[menu.selectedIndex] });
      this.state.colouring.showLegend(byId("legend"));
    };
    menu.onchange();
  }

  #setUpTime() {
    const { state, scene } = this;
    const [slider, button] = [byId("time"), byId("play")];
    byId("timeline").hidden = scene.frames.length < 2;
    slider.max = state.frame = Math.max(scene.frames.length - 1, 0);
    slider.oninput = () => state.set({ frame: slider.valueAsNumber });
    let timer = null;
    const advance = () => state.set({ frame: (state.frame + 1) % scene.frames.length });
    button.onclick = () => {
      timer = timer ? clearInterval(timer) : setInterval(advance, MS_A_FRAME);
      button.textContent = timer ? "Pause" : "Play";
    };
    state.watch(() => {
      slider.value = state.frame;
      byId("frame").value = `frame ${scene.frames[state.frame]}`;
      byId("selection").textContent = state.message;
    });
  }

  #setUpCamera() {
    const { camera, state, scene } = this;
    const redrawing = (action) => (...given) => {
      action(...given);
      state.set();
    };
    onGestures(this.canvas, {
      click: (x, y) => this.#pick(x, y),
      drag: redrawing((dx, dy, event) => camera[scene.is3d && !event.shiftKey ? "rotate" : "pan"](dx, dy)),
      zoom: redrawing((factor, x, y) => camera.zoomAt(factor, x, y)),
    });
    byId("top").hidden = byId("side").hidden = !scene.is3d;
    byId("top").onclick = redrawing(() => camera.face(0, 0));
    byId("side").onclick = redrawing(() => camera.face(0, Math.PI / 2));
    byId("reset").onclick = () => {
      camera.reset();
      state.set({ focus: null, cells: null, message: "" });
    };
    addEventListener("keydown", (event) => event.key === "Escape" && byId("reset").click());
    byId("hint").textContent = `${scene.is3d ? "Drag to turn · shift-drag" : "Drag"} to move · scroll to zoom`;
  }

  #pick(x, y) {
    const { scene, screen, state, layer } = this;
    const [first, stop] = this.rowsOf(state.frame);
    const distance = (row) => Math.hypot(screen[3 * row] - x, screen[3 * row + 1] - y);
    const found = nearest(stop - first, (n) => (layer.shows(first + n) ? distance(first + n) : Infinity), 12);
    if (found < 0) return state.set({ focus: null, cells: null, message: "" });
    const row = first + found;
    const place = this.place(row).map((at, axis) => `${"xyz"[axis]} ${rounded(at + scene.centre[axis], 5)}`);
    const where = place.slice(0, scene.is3d ? 3 : 2).join(", ");
    state.set({ focus: null, message: `Row ${scene.rows[row]} · ${where} · ${layer.select(row)}` });
  }

  #draw(mostMarks) {
    const context = freshContext(this.canvas);
    this.camera.project(this.scene.positions, this.screen);
    clearTimeout(this.refinement);
    if (!this.screen.length) return;
    this.#drawBox(context);
    const stride = Math.max(1, Math.ceil(this.layer.countMarks() / mostMarks));
    context.save();
    this.layer.draw(context, stride);
    context.restore();
    this.#drawScale(context);
    if (stride > 1) this.refinement = setTimeout(() => this.#draw(Infinity), MS_UNTIL_STILL);
  }

  #drawBox(context) {
    const corners = this.camera.project(this.camera.corners.flat());
    const at = (corner) => [corners[3 * corner], corners[3 * corner + 1]];
    context.strokeStyle = LINE;
    for (let corner = 0; corner < 8; corner++) {
      for (const bit of [1, 2, 4]) if (corner & bit) strokeLine(context, ...at(corner), ...at(corner ^ bit));
    }
  }

  /** A scale bar, and the directions of the axes above it. */
  #drawScale(context) {
    const { scale, axes } = this.camera;
    const [length, bottom] = [roundStep(45 / scale), this.canvas.clientHeight - 16];
    context.strokeStyle = context.fillStyle = MUTED;
    context.textBaseline = "middle";
    context.fillRect(16, bottom - 1, length * scale, 2);
    context.fillText(`${rounded(length)} ${this.scene.unit}`, 24 + length * scale, bottom);
    context.textAlign = "center";
    [..."xyz"].forEach((name, axis) => {
      const [dx, dy] = [axes[0][axis], axes[1][axis]];
      if (Math.hypot(dx, dy) < 0.1) return;
      strokeLine(context, 40, bottom - 48, 40 + 20 * dx, bottom - 48 + 20 * dy);
      context.fillText(name, 40 + 28 * dx, bottom - 48 + 28 * dy);
    });
  }
}

/** Show a slider of the viewer's bar, and keep `label(value)` written beside it. */
function offerSlider(id, state, attributes, label) {
  const slider = Object.assign(byId(id), attributes);
  slider.parentElement.hidden = false;
  slider.oninput = () => state.set();
  state.watch(() => (slider.nextElementSibling.value = label(slider.valueAsNumber)));
  return slider;
}
