// An orthographic camera. Seen from the top, x runs right, y runs down and z comes towards the eye.

class Camera {
  constructor(scene, canvas) {
    Object.assign(this, { scene, canvas });
    this.reset();
  }

  /** The scene is centred on the origin, and `scene.size` holds the sides of its box as x, y, z. */
  get corners() {
    return Array.from({ length: 8 }, (_, n) => this.scene.size.map((side, axis) => side * ((n >> axis & 1) - 0.5)));
  }

  /** A thin layer is seen more from above than a volume is. */
  reset() {
    const [width, height, depth] = this.scene.size;
    const tilt = 0.75 + 0.4 * Math.min(depth / Math.max(width, height), 1);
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
    const [box, points] = [this.corners.flat(), this.scene.positions];
    this.fitted = this.axes.map((axis) => Math.min(halfSpan(box, axis), halfSpan(points, axis)) || 1);
  }

  rotate(dx, dy) {
    this.turn -= dx / 160;
    this.tilt = clamp(this.tilt - dy / 160, 0, Math.PI);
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
    this.zoom *= Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / (2 * radius * this.scale);
  }

  /** Pixels for one unit of length. */
  get scale() {
    const { clientWidth, clientHeight } = this.canvas;
    return this.zoom * 0.46 * Math.min(clientWidth / this.fitted[0], clientHeight / this.fitted[1]);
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
