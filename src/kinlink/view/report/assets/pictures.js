// Pictures for slides and paper: saved files, and the white background.

const SAVED_RESOLUTION = 3; // pixels for each CSS pixel

function download(name, data, type) {
  const href = URL.createObjectURL(new Blob([data], { type }));
  Object.assign(element("a"), { href, download: name }).click();
}

function pictureName(subject, ending) {
  const words = `${byId("title").textContent} ${subject}`.match(/[\p{L}\p{N}]+/gu);
  return `${words.join("_")}.${ending}`;
}

/** Save what `draw(context)` draws on the canvas `shown`, but sharper and on its background. */
function savePicture(subject, shown, draw) {
  const canvas = element("canvas");
  const context = freshContext(canvas, shown, SAVED_RESOLUTION);
  context.fillStyle = ink.well;
  context.fillRect(0, 0, shown.clientWidth, shown.clientHeight);
  draw(context);
  canvas.toBlob((picture) => download(pictureName(subject, "png"), picture, "image/png"));
}

/** Paper is always white. It has another shape too, so the panels are drawn again once they are laid out for it. */
function offerWhiteBackground(state) {
  const toggle = byId("white");
  const printing = matchMedia("print");
  const update = (isPrinting) => {
    useBackground(isPrinting || toggle.ariaPressed === "true");
    state.drawNow();
  };
  toggle.onclick = () => {
    toggle.ariaPressed = toggle.ariaPressed !== "true";
    update(false);
  };
  addEventListener("beforeprint", () => update(true));
  addEventListener("afterprint", () => update(false));
  printing.onchange = () => update(printing.matches);
  update(printing.matches);
}
