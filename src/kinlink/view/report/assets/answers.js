// The answers given so far, and the file that they make. The browser keeps them when the page is closed.

class Answers {
  /** `corrections` has the start of the file, its name and how to apply it; none if links cannot be corrected. */
  constructor(corrections, lists, state) {
    Object.assign(this, { corrections, lists, state, history: [] });
    if (!corrections) return;
    byId("saving").hidden = false;
    byId("how").textContent = corrections.how;
    byId("command").textContent = corrections.command;
    byId("undo").onclick = () => this.undo();
    byId("save-answers").onclick = () => download(corrections.file, this.#file(), "text/csv");
    // Only numbers are stored, under a name that another result would not share.
    const lines = lists.items.flatMap((item) => item.question.answers.flatMap((answer) => answer.corrections));
    this.storageKey = `kinlink ${[...lines.join()].reduce((hash, letter) => (31 * hash + letter.codePointAt(0)) | 0, 0)}`;
    this.history = this.#stored((storage) => JSON.parse(storage.getItem(this.storageKey))) ?? [];
    this.#show();
  }

  /** The latest answer to each entry, in the order in which they were given. */
  get given() {
    const latest = new Map();
    for (const [entry, choice] of this.history) {
      const item = this.lists.items[entry];
      latest.delete(item);
      latest.set(item, item.question.answers[choice]);
    }
    return latest;
  }

  give(item, answer) {
    this.history.push([this.lists.items.indexOf(item), item.question.answers.indexOf(answer)]);
    this.#changed();
  }

  undo() {
    if (!this.history.length) return;
    this.lists.go(this.lists.items[this.history.pop()[0]]);
    this.#changed();
  }

  #file() {
    return this.corrections.start + [...this.given.values()].flatMap((answer) => answer.corrections).join("");
  }

  #changed() {
    this.#stored((storage) => storage.setItem(this.storageKey, JSON.stringify(this.history)));
    this.#show();
    this.state.set();
  }

  /** A browser may refuse storage to a local file. It must then ask before the answers are lost. */
  #stored(use) {
    try {
      return use(localStorage);
    } catch {
      window.onbeforeunload = (event) => void (this.history.length && event.preventDefault());
    }
  }

  #show() {
    const { given } = this;
    for (const item of this.lists.items) this.lists.annotate(item, given.has(item) ? `✓ ${given.get(item).text}` : "");
    byId("answered").value = given.size ? `${count(given.size)} answered` : "Click an entry to check it.";
    byId("undo").disabled = byId("save-answers").disabled = byId("applying").hidden = !given.size;
  }
}
