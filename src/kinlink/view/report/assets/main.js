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

function showDoubts({ title, links }, viewer, state) {
  byId("doubts-title").textContent = title;
  byId("doubts-note").textContent = links.length ? "Click one, then use ↑ and ↓." : "";
  const buttons = links.map((link, n) => {
    const button = element("button", element("b", link.value), link.what, element("small", link.when));
    button.onclick = () => viewer.lookAt(link);
    button.onkeydown = (event) => {
      const next = buttons[n + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    };
    return button;
  });
  byId("doubts").append(...buttons.map((button) => element("li", button)));
  state.watch(() => buttons.forEach((button, n) => (button.ariaCurrent = links[n] === state.focus ? "true" : null)));
}

/** Mark odd frames on the time slider, and list the first few as buttons. */
function showOddFrames({ oddFrames = [], frames }, state) {
  byId("odd").hidden = !oddFrames.length;
  oddFrames.forEach((number, n) => {
    const frame = frames.indexOf(number);
    const mark = element("i");
    mark.style.left = `${(100 * frame) / (frames.length - 1)}%`;
    byId("odd-marks").append(mark);
    const button = Object.assign(element("button", number), { onclick: () => state.set({ frame }) });
    if (n < ODD_FRAMES_LISTED) byId("odd").append(button);
  });
  if (oddFrames.length > ODD_FRAMES_LISTED) byId("odd").append(` and ${count(oddFrames.length - ODD_FRAMES_LISTED)} more`);
}

const content = readContent();
const state = new State();
showTexts(content);
showOddFrames(content.scene, state);
showDoubts(content.doubts, new Viewer(content.scene, state), state);
if (content.trees) new Trees(content.trees, content.scene, state);
for (const chart of content.charts) new Chart(chart, content.scene, state);
