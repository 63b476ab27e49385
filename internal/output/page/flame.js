// Draws the stacks behind the report's table of lines as a flame graph, with the outermost frames at the top.

/**
 * @typedef {{name: string, place: string, time: number, estimated: boolean, parent: FlameNode | null,
 *   children: Map<string, FlameNode>}} FlameNode
 */

/** A frame with a smaller share of the graph's width is not drawn until one around it is clicked. */
const NARROWEST_FRAME = 0.002;

class Flame {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.metric = /** @type {HTMLSelectElement} */ (byID("metric"));
    this.libraries = /** @type {HTMLInputElement} */ (byID("libraries"));
    const { stacks } = model.data.flame;
    const [busy, idle] = [0, 1].map((metric) => stacks.reduce((sum, { times }) => sum + times[metric], 0));
    this.metric.selectedIndex = busy + idle === 0 ? 2 : Number(idle > busy);
    this.metric.onchange = this.libraries.onchange = () => this.show(this.tree());
    this.show(this.tree());
  }

  tree() {
    const metric = this.metric.selectedIndex;
    /** @type {FlameNode} */
    const root = { name: "all", place: "", time: 0, estimated: false, parent: null, children: new Map() };
    for (const { stack, after, times, estimated } of this.model.data.flame.stacks) {
      if (times[metric] <= 0) continue;
      let frames = this.model.frames(stack).reverse();
      if (!this.libraries.checked && frames.some(({ own }) => own)) frames = frames.filter(({ own }) => own);
      if (frames.length === 0) frames.push({ name: "(no line)", place: "" });
      if (after) frames.push({ name: "(somewhere after)", place: "" });
      let node = root;
      for (const frame of [null, ...frames]) {
        if (frame) {
          const key = `${frame.name} ${frame.place}`;
          const child = node.children.get(key) ?? {
            ...frame,
            time: 0,
            estimated: false,
            parent: node,
            children: new Map(),
          };
          node.children.set(key, child);
          node = child;
        }
        node.time += times[metric];
        node.estimated ||= estimated[metric];
      }
    }
    return root;
  }

  /** @param {FlameNode} node */
  timeOf({ time, estimated }) {
    const { steps } = this.model.data.flame;
    return `${estimated ? "~" : ""}${duration(Math.floor(time / (steps || 1)))}${steps ? " per steady step" : ""}`;
  }

  /**
   * Makes a frame fill the width, below those that called it.
   * @param {FlameNode} focus
   */
  show(focus) {
    let graph = this.branch(focus, focus.time);
    const own = /** @type {HTMLElement} */ (graph.firstElementChild);
    for (let node = focus.parent; node; node = node.parent) graph = element("div", this.button(node), graph);
    const hadFocus = byID("flame").contains(document.activeElement);
    byID("flame").replaceChildren(graph);
    if (hadFocus) own.focus({ preventScroll: true });
    const link = focus.place ? [anchor(`#${new URLSearchParams({ q: focus.place })}`, focus.place), ": "] : [];
    byID("frame").replaceChildren(
      element("b", focus.name),
      link.length ? " at " : ": ",
      ...link,
      `${this.timeOf(focus)}.`,
    );
  }

  /**
   * @param {FlameNode} node
   * @param {number} whole the time of the graph's width
   * @returns {HTMLElement}
   */
  branch(node, whole) {
    const children = [...node.children.values()]
      .filter(({ time }) => time >= whole * NARROWEST_FRAME)
      .sort((a, b) => b.time - a.time)
      .map((child) => {
        const branch = this.branch(child, whole);
        branch.style.width = `${(100 * child.time) / node.time}%`;
        return branch;
      });
    return element("div", this.button(node), element("div.callees", ...children));
  }

  /** @param {FlameNode} node */
  button(node) {
    const button = element("button", `${node.name} ${node.place.slice(node.place.lastIndexOf("/") + 1)}`.trim());
    button.title = `${node.name} ${node.place}: ${this.timeOf(node)}`;
    button.style.background = node.place ? colorOfName(node.name, this.metric.selectedIndex === 0) : "var(--wait)";
    button.onclick = () => this.show(node);
    return button;
  }
}
