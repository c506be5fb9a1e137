"""What a user sees of a report that is open in the browser."""

import numpy as np

# The viewer draws on the next screen refresh.
SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
# The mean place, the bounds and the number of a canvas's solid pixels that have a kind of colour.
_INK = """(canvas, kind) => {
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const has = {
    coloured: (r, g, b) => Math.max(r, g, b) - Math.min(r, g, b) >= 70,
    white: (r, g, b) => Math.min(r, g, b) > 215,
    amber: (r, g, b) => r > 200 && g > 130 && g < 200 && b < 110,
    teal: (r, g, b) => r < 120 && g > 180 && b > 160,
  }[kind];
  const found = { x: 0, y: 0, n: 0, left: width, right: 0 };
  // The lowest rows hold the scale bar.
  for (let at = 0; at < width * (height - 22); at++) {
    if (data[4 * at + 3] < 120 || !has(...data.subarray(4 * at, 4 * at + 3))) continue;
    const [x, y] = [at % width, Math.floor(at / width)];
    Object.assign(found, { x: found.x + x, y: found.y + y, n: found.n + 1 });
    Object.assign(found, { left: Math.min(found.left, x), right: Math.max(found.right, x) });
  }
  return { ...found, x: found.x / found.n, y: found.y / found.n };
}"""


def text(page, selector):
    page.evaluate(SETTLE)
    return page.inner_text(selector)


def ink(page, selector="#scene", kind="coloured"):
    page.evaluate(SETTLE)
    return page.eval_on_selector(selector, _INK, kind)


def place(found):
    return np.array([found["x"], found["y"]])


def click_at(page, selector, x, y):
    page.click(selector, position={"x": float(x), "y": float(y)})


def click_ink(page, selector="#scene", kind="coloured"):
    click_at(page, selector, *place(ink(page, selector, kind)))


def drag(page, selector="#scene"):
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 230)
    page.mouse.up()


def tiles(page):
    return dict(zip(*(page.locator(f"#tiles {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def saved_by(page, selector, folder):
    with page.expect_download() as download:
        page.click(selector)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path
