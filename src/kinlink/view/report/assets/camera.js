// An orthographic camera. Seen from the top, x runs right, y runs down and z comes towards the eye.

const SHARE_FILLED = 0.92; // of the canvas, by what is fitted to it
const PIXELS_A_RADIAN = 160;

class Camera {
  constructor(scene, canvas) {
    Object.assign(this, { scene, canvas });
    this.showMovie(0);
  }

  /** Each movie is centred on the origin, and its `box.size` holds its sides as x, y, z. */
  showMovie(movie) {
    const { boxes, movies, positions } = this.scene;
    this.movie = movie;
    this.box = boxes[movie];
    this.points = movies ? positions.filter((_, at) => movies.ofRow[Math.floor(at / 3)] === movie) : positions;
    this.reset();
  }

  get corners() {
    return range(0, 8).map((n) => this.box.size.map((side, axis) => side * ((n >> axis & 1) - 0.5)));
  }

  /** A thin layer is seen more from above than a volume is. */
  reset() {
    const [width, height, depth] = this.box.size;
    const tilt = 0.75 + 0.4 * Math.min(depth / (Math.max(width, height) || 1), 1);
    this.face(...(this.scene.is3d ? [-0.4, tilt] : [0, 0]));
  }

  /** Turn to a direction, and fit the points. Those outside the box are strays, and do not count. */
  face(turn, tilt) {
    Object.assign(this, { turn, tilt, target: [0, 0, 0], zoom: 1 });
    const halfSpan = (places, [a, b, c]) => {
      let most = 0;
      for (let at = 0; at < places.length; at += 3) {
        most = Math.max(most, Math.abs(a * places[at] + b * places[at + 1] + c * places[at + 2]));
      }
      return most;
    };
    const spans = this.axes.map((axis) => Math.min(halfSpan(this.corners.flat(), axis), halfSpan(this.points, axis)));
    this.fitted = spans.map((span) => span || Math.max(spans[0], spans[1]) / 100 || 1);
  }

  /** Move, and zoom out, only if some of the flat x, y, z triples are out of view. */
  reveal(places) {
    const screen = this.project(places);
    const sides = [this.canvas.clientWidth, this.canvas.clientHeight];
    const bounds = sides.map((_, axis) => {
      const along = screen.filter((_, at) => at % 3 === axis);
      return [Math.min, Math.max].map((extreme) => along.reduce((one, other) => extreme(one, other)));
    });
    if (bounds.every(([low, high], axis) => low >= 0 && high <= sides[axis])) return;
    this.pan(...bounds.map(([low, high], axis) => (sides[axis] - low - high) / 2));
    this.zoom *= Math.min(1, ...bounds.map(([low, high], axis) => (SHARE_FILLED * sides[axis]) / (high - low)));
  }

  rotate(dx, dy) {
    this.turn -= dx / PIXELS_A_RADIAN;
    this.tilt = clamp(this.tilt - dy / PIXELS_A_RADIAN, 0, Math.PI);
  }

  pan(dx, dy) {
    const [right, down] = this.axes;
    this.target = this.target.map((at, axis) => at - (dx * right[axis] + dy * down[axis]) / this.scale);
  }

  /** Zoom so that what is under the pointer stays there. */
  zoomAt(factor, x, y) {
    const [dx, dy] = [x - this.canvas.clientWidth / 2, y - this.canvas.clientHeight / 2];
    this.pan(-dx, -dy);
    this.zoom = clamp(this.zoom * factor, 0.05, 1e6);
    this.pan(dx, dy);
  }

  closeIn(target, radius) {
    this.target = target;
    this.zoom *= (SHARE_FILLED * Math.min(this.canvas.clientWidth, this.canvas.clientHeight)) / (2 * radius * this.scale);
  }

  /** Pixels for one unit of length. */
  get scale() {
    const { clientWidth, clientHeight } = this.canvas;
    return this.zoom * (SHARE_FILLED / 2) * Math.min(clientWidth / this.fitted[0], clientHeight / this.fitted[1]);
  }

  /** The screen's right, down and near directions in the scene. */
  get axes() {
    const [c, s] = [Math.cos(this.turn), Math.sin(this.turn)];
    const [flat, steep] = [Math.cos(this.tilt), Math.sin(this.tilt)];
    return [[c, -s, 0], [s * flat, c * flat, -steep], [s * steep, c * steep, flat]];
  }

  /** Write the screen x, y and nearness, in pixels, of flat x, y, z triples. */
  project(places, screen = new Float32Array(places.length)) {
    const { scale, canvas, target } = this;
    const centre = [canvas.clientWidth / 2, canvas.clientHeight / 2, 0];
    this.axes.forEach((axis, n) => {
      const [a, b, c] = axis.map((part) => part * scale);
      const offset = centre[n] - dot(target, axis) * scale;
      for (let at = 0; at < places.length; at += 3) {
        screen[at + n] = a * places[at] + b * places[at + 1] + c * places[at + 2] + offset;
      }
    });
    return screen;
  }
}

function dot(one, other) {
  return one[0] * other[0] + one[1] * other[1] + one[2] * other[2];
}
