// The lists of what to look at, one to a tab. ↑ and ↓ step through them from anywhere on the page.

class Lists {
  constructor(lists, viewer) {
    Object.assign(this, { viewer, state: viewer.state, buttons: new Map() });
    this.tabs = lists.map((list) => this.#tab(list));
    this.items = this.tabs.flatMap((tab) => tab.items);
    this.#open(this.tabs[0]);
    onKeys(document.body, (event) => this.#press(event));
    new ResizeObserver(() => this.#reveal()).observe(byId("lists"));
    new ResizeObserver(() => this.#reveal()).observe(byId("question"));
    this.state.watch(() => {
      for (const [item, entry] of this.buttons) entry.ariaCurrent = item === this.state.focus ? "true" : null;
    });
  }

  go(item) {
    const entry = this.buttons.get(item);
    this.#open(this.tabs.find((tab) => tab.items.includes(item)));
    this.current = item;
    entry.closest("details")?.setAttribute("open", "");
    if (byId("lists").contains(document.activeElement)) entry.focus({ preventScroll: true });
    this.viewer.lookAt(item);
    this.#reveal();
  }

  /** Only the list scrolls, not the page. */
  #reveal() {
    if (!this.state.focus || !this.tab.items.includes(this.current)) return;
    const [list, own] = [byId("lists"), this.buttons.get(this.current)].map((each) => each.getBoundingClientRect());
    const bottom = Math.min(list.bottom, innerHeight) - 1;
    byId("lists").scrollTop += Math.min(own.top - list.top, 0) + Math.max(own.bottom - bottom, 0);
  }

  step(by) {
    const { items } = this.tab;
    const next = items[items.includes(this.current) ? items.indexOf(this.current) + by : 0];
    if (next) this.go(next);
  }

  /** Write beside an entry what it was answered. */
  annotate(item, text) {
    this.buttons.get(item).querySelector("i").textContent = text;
  }

  #tab({ title, groups }) {
    const items = groups.flatMap((group) => group.items);
    const panel = element("div", ...(items.length ? groups.map((group) => this.#group(group)) : [note("There are none.")]));
    const tab = { items, panel, header: button(() => this.#open(tab), title) };
    byId("tabs").append(tab.header);
    byId("lists").append(panel);
    return tab;
  }

  #group({ heading, note: explanation, items }) {
    const entries = items.map((item) => {
      const parts = [element("b", item.value), element("span", item.what), element("i"), element("small", item.when)];
      this.buttons.set(item, Object.assign(button(() => this.go(item), ...parts), { title: item.message }));
      return element("li", this.buttons.get(item));
    });
    // Tab stops at the first entry only, or it would take a hundred presses to get past the list.
    items.slice(1).forEach((item) => (this.buttons.get(item).tabIndex = -1));
    const list = element("ol", ...entries);
    return heading ? element("details", element("summary", heading, note(explanation, "span")), list) : list;
  }

  #open(tab) {
    this.tab = tab;
    for (const each of this.tabs) [each.panel.hidden, each.header.ariaPressed] = [each !== tab, each === tab];
  }

  /** Until a list is in use, the keys scroll the page and move sliders as usual. */
  #press({ key, target }) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (!by || !(this.state.focus || target.closest("#review, #scene"))) return false;
    this.step(by);
    return true;
  }
}
