// The two close-ups of a question, before and after: the image and masks if the page has them, or else the points.

// Images are shown on black, whatever the page's background.
const CROP_INK = { asked: "#5fd4c4", rival: "#ffb457", other: "#8e9bb1", text: "#ffffff", rim: "#000000" };
const MASK_OPACITY = { marked: 0.45, other: 0.25 }; // where no image lies beneath

const markColour = (mark) => (isAsked(mark) ? CROP_INK.asked : CROP_INK.rival);

async function unpack(base64) {
  if (!base64) return null;
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Crop {
  /** `side` is 0 for before and 1 for after. */
  constructor(figure, side, viewer) {
    const [canvas, caption] = figure.children;
    Object.assign(this, { canvas, caption, side, viewer, scene: viewer.scene });
    new ResizeObserver(() => this.item && this.#draw()).observe(canvas);
  }

  async show(item) {
    const crop = item.crops?.[this.side];
    const [grey, objects] = await Promise.all([crop?.grey, crop?.objects].map(unpack));
    if (item !== this.viewer.state.focus) return;
    Object.assign(this, { item, crop, grey, objects });
    this.caption.textContent = `${this.side ? "after" : "before"}: frame ${this.scene.frames[item.frames[this.side]]}`;
    this.#draw();
  }

  /** The mark whose mask is under the pointer, or else one whose ring is. */
  markAt(x, y) {
    const marks = this.item.marks.filter((mark) => mark.side === this.side);
    const away = (n) => Math.hypot(...this.#at(marks[n].row).map((at, axis) => at - [x, y][axis]));
    const ringed = marks[nearest(marks.length, away, PIXELS_TO_A_POINT)];
    if (!this.objects) return ringed;
    const { corner, size } = this.#placement;
    const [column, row] = [x, y].map((at, axis) => Math.floor((at - corner[axis]) / size[axis]));
    return this.item.marks[this.#objectAt(column, row) - 1] ?? ringed;
  }

  get #scale() {
    return this.canvas.clientWidth / (2 * this.item.radius);
  }

  #toCanvas(place) {
    return [0, 1].map((axis) => (place[axis] - this.item.centre[axis] + this.item.radius) * this.#scale);
  }

  #at(row) {
    return this.#toCanvas(this.viewer.place(row));
  }

  /** Where the crop's first pixel begins on the canvas, and how large a pixel is there. */
  get #placement() {
    const { centre } = this.scene.boxes[this.item.movie];
    const corner = this.#toCanvas(this.crop.corner.map((at, axis) => at - centre[axis]));
    return { corner, size: this.crop.pixelSize.map((side) => side * this.#scale) };
  }

  /** 0 is the background, the question's marks count from 1, and higher numbers are other objects. */
  #objectAt(column, row) {
    const [width, height] = this.crop.pixels;
    return column < 0 || row < 0 || column >= width || row >= height ? undefined : this.objects[row * width + column];
  }

  #draw() {
    const context = freshContext(this.canvas);
    if (this.grey) this.#drawImage(context);
    if (this.objects) this.#drawMasks(context);
    if (!this.crop) this.#drawPoints(context);
    this.#drawMarks(context);
    drawScaleBar(context, 8, this.canvas.clientHeight - 10, 18, this.#scale, this.scene.unit, CROP_INK.text, CROP_INK.rim);
  }

  #drawImage(context) {
    const [width, height] = this.crop.pixels;
    const picture = new ImageData(width, height);
    this.grey.forEach((value, at) => picture.data.set([value, value, value, 255], 4 * at));
    const source = new OffscreenCanvas(width, height);
    source.getContext("2d").putImageData(picture, 0, 0);
    const { corner, size } = this.#placement;
    context.imageSmoothingEnabled = false;
    context.drawImage(source, ...corner, width * size[0], height * size[1]);
  }

  #drawMasks(context) {
    const { marks } = this.item;
    const { corner, size } = this.#placement;
    const colours = [...marks.map(markColour), CROP_INK.other];
    const [areas, outlines] = [0, 1].map(() => colours.map(() => new Path2D()));
    this.objects.forEach((object, at) => {
      if (!object) return;
      const [column, row] = [at % this.crop.pixels[0], Math.floor(at / this.crop.pixels[0])];
      const [x, y, shade] = [corner[0] + column * size[0], corner[1] + row * size[1], Math.min(object - 1, marks.length)];
      areas[shade].rect(x, y, ...size);
      for (const [dx, dy] of Object.values(ARROW_KEYS)) {
        if ((this.#objectAt(column + dx, row + dy) ?? object) === object) continue;
        outlines[shade].moveTo(x + (dx > 0) * size[0], y + (dy > 0) * size[1]);
        outlines[shade].lineTo(x + (dx >= 0) * size[0], y + (dy >= 0) * size[1]);
      }
    });
    for (const shade of range(0, colours.length).reverse()) {
      const isMarked = shade < marks.length;
      context.fillStyle = context.strokeStyle = colours[shade];
      context.globalAlpha = this.grey ? 0 : MASK_OPACITY[isMarked ? "marked" : "other"];
      context.fill(areas[shade]);
      [context.globalAlpha, context.lineWidth] = isMarked ? [1, 1.5] : [0.7, 0.8];
      context.stroke(outlines[shade]);
    }
    context.globalAlpha = 1;
  }

  /** The frame's points as seen from above, with where the marked ones came from or go next. */
  #drawPoints(context) {
    const { viewer, item, side } = this;
    const isInDepth = (row) => Math.abs(viewer.place(row)[2] - item.centre[2]) <= item.radius / 2;
    context.fillStyle = context.strokeStyle = CROP_INK.other;
    for (const row of range(...viewer.rowsOf(item.frames[side]))) {
      if (!viewer.isInMovie(row) || !isInDepth(row)) continue;
      strokeRing(context, ...this.#at(row), 2);
      context.fill();
    }
    for (const mark of item.marks.filter((each) => each.side === side)) {
      context.strokeStyle = markColour(mark);
      for (const step of viewer.layer.stepsAround(mark.row, side)) {
        strokeLine(context, ...step.flatMap((row) => this.#at(row)));
      }
    }
  }

  /** A mark of another frame than this one, as across a gap, is dashed. A cross shows where A was. */
  #drawMarks(context) {
    const { marks, frames } = this.item;
    context.lineWidth = 1.5;
    if (this.side) {
      const [x, y] = this.#at(marks[0].row);
      context.strokeStyle = CROP_INK.text;
      strokeLine(context, x - 3, y, x + 3, y);
      strokeLine(context, x, y - 3, x, y + 3);
    }
    for (const mark of marks.filter(({ side }) => side === this.side)) {
      const isHere = mark.frame === frames[this.side];
      context.strokeStyle = markColour(mark);
      context.setLineDash(isHere ? [] : [3, 3]);
      const [x, y] = this.#at(mark.row);
      if (this.objects && isHere) {
        writeName(context, mark.name, x, y, CROP_INK.text, CROP_INK.rim);
      } else {
        strokeRing(context, x, y, 9);
        writeName(context, mark.name, ...besideMark(mark, x, y), markColour(mark), CROP_INK.rim);
      }
    }
  }
}
