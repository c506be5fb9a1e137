// Fills the page from the content that page.py wrote into it.

const ODD_FRAMES_LISTED = 15;

function showTexts(content) {
  const entries = (pairs) => pairs.map(([name, value]) => element("div", element("dt", name), element("dd", value)));
  const optional = (id, text) => Object.assign(byId(id), { textContent: text, hidden: !text });
  document.title = `${content.title} · kinlink`;
  byId("title").textContent = content.title;
  byId("subtitle").textContent = content.subtitle;
  optional("alert", content.alert);
  optional("sample", content.scene.note);
  byId("tiles").append(...entries(content.tiles));
  byId("settings").append(...entries(content.settings));
  byId("summary").append(...content.summary.map((line) => element("li", line)));
}

/** Ready-made pictures and tables, such as those of a gel's forces. */
function showFigures(figures = []) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  for (const { title, caption, src, table } of figures) {
    const picture = src && Object.assign(element("img"), { src, alt: title });
    const numbers = table && element("table", row("th", table.head), ...table.rows.map((cells) => row("td", cells)));
    const savePng = () => download(pictureName(title, "png"), bytesOf(src.split(",")[1]), "image/png");
    const save = src && button(savePng, "Save PNG");
    const heading = element("h2", element("span", title), save ? Object.assign(save, { className: "quiet" }) : "");
    byId("figures").append(card(heading, ...[picture, numbers].filter(Boolean), note(caption)));
  }
}

/** Mark odd frames on the time slider, and list the first few as buttons. */
function showOddFrames({ oddFrames = [], frames }, state) {
  byId("odd").hidden = !oddFrames.length;
  oddFrames.forEach((number, n) => {
    const frame = frames.indexOf(number);
    const mark = element("i");
    mark.style.left = `${(100 * frame) / (frames.length - 1)}%`;
    byId("odd-marks").append(mark);
    if (n < ODD_FRAMES_LISTED) byId("odd").append(button(() => state.set({ frame, playing: false }), number));
  });
  if (oddFrames.length > ODD_FRAMES_LISTED) byId("odd").append(` and ${count(oddFrames.length - ODD_FRAMES_LISTED)} more`);
}

const content = readContent();
const state = new State();
offerWhiteBackground(state);
showTexts(content);
showFigures(content.figures);
showOddFrames(content.scene, state);
const viewer = new Viewer(content.scene, state);
const lists = new Lists(content.lists, viewer);
if (content.scene.tracks) new QuestionPanel(viewer, lists, new Answers(content.corrections, lists, state));
if (content.lineageTrees) new LineageTrees(content.lineageTrees, viewer);
for (const chart of content.charts) new Chart(chart, content.scene, state);
