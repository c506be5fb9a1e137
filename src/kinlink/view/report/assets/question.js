// The panel that asks about the link in focus. A key, a button or a click on a candidate answers, and moves on.

class QuestionPanel {
  constructor(viewer, lists, answers) {
    const { state } = viewer;
    Object.assign(this, { viewer, state, lists, answers, shown: null, buttons: new Map() });
    this.crops = Array.from(byId("crops").children, (figure, side) => new Crop(figure, side, viewer));
    for (const crop of this.crops) {
      crop.canvas.onclick = ({ offsetX, offsetY }) => {
        if (crop.item === state.focus) this.#choose(crop.markAt(offsetX, offsetY));
      };
    }
    byId("close").onclick = () => byId("reset").click();
    onKeys(document.body, (event) => this.#press(event));
    state.watch(() => this.#update());
  }

  #update() {
    const { focus } = this.state;
    byId("question").hidden = !focus;
    if (focus && focus !== this.shown) this.#ask(focus);
    this.shown = focus;
    const given = focus && this.answers.given.get(focus);
    for (const [answer, each] of this.buttons) each.ariaPressed = answer === given;
  }

  #ask(item) {
    const { text, options, answers } = item.question;
    const offer = (answer) => button(() => this.#answer(answer), `${answer.text} `, element("kbd", answer.key));
    this.buttons = new Map(answers.map((answer) => [answer, Object.assign(offer(answer), { title: answer.help })]));
    const about = (option) => answers.filter((answer) => answer.option === option).map((answer) => this.buttons.get(answer));
    const rows = options.map(({ name, odds, ends }, n) => {
      const elsewhere = ends.map((mark) => item.marks[mark]).find((mark) => mark.frame !== item.frames[mark.side]);
      const when = elsewhere ? ` (frame ${this.viewer.scene.frames[elsewhere.frame]})` : "";
      return element("div", element("b", name), element("span", odds + when), ...about(n));
    });
    const skip = button(() => this.lists.step(1), "Skip ", element("kbd", "↓"));
    byId("question-text").textContent = text;
    byId("options").replaceChildren(...rows, element("div", element("span", "+ is where A was"), ...about(-1), skip));
    for (const crop of this.crops) crop.show(item);
  }

  #answer(answer) {
    if (!answer) return false;
    this.answers.give(this.state.focus, answer);
    this.lists.step(1);
    return true;
  }

  #withKey(key) {
    return this.state.focus?.question.answers.find((answer) => answer.key === key);
  }

  #choose(mark) {
    if (mark && mark.name !== "A") this.#answer(this.#withKey(mark.name === "B" ? "Y" : mark.name));
  }

  #press({ key, altKey, repeat }) {
    if (altKey || repeat) return false;
    if (key.toUpperCase() === "U") this.answers.undo();
    return this.#answer(this.#withKey(key.toUpperCase()));
  }
}
