// Handles the mouse, the keys and the search, and shows the details of the selected item.
// Names come from the traced program, so they are always inserted as text and never as HTML.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {(string | Node)[]} children
 * @returns {HTMLElement}
 */
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

class Controls {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.canvas = new Canvas(model, /** @type {HTMLCanvasElement} */ (byID("timeline")), byID("scroller"));
    this.input = /** @type {HTMLInputElement} */ (byID("search"));
    this.match = -1;
    this.pointerX = NaN;
    this.listenToPointer();
    this.listenToKeys();
    this.listenToPage();
    this.select(-1);
    this.fit(-1);
  }

  /**
   * Selects an item and shows its details.
   * @param {number} item or -1 to clear the selection
   */
  select(item) {
    const { model } = this;
    this.canvas.selected = item;
    this.canvas.invalidate();
    if (item < 0) {
      byID("details").textContent = model.count
        ? "Click a kernel to see the range that launched it."
        : "There is nothing to show.";
      return;
    }
    const { name, kind, detail, site } = model.styles[model.style[item]];
    const amount = model.amount[item];
    const facts = [
      `${kind} of ${duration(model.end[item] - model.start[item])} at ${(model.start[item] / 1e9).toFixed(6)} s on ${model.rowOf(item).track.label}`,
    ];
    if (model.delay[item] >= 0) facts.push(`${duration(model.delay[item])} after its launch`);
    if (amount > 0)
      facts.push(
        kind === "copy"
          ? `${amount.toLocaleString("en")} ${amount === 1 ? "byte" : "bytes"}`
          : `GPU busy for ${duration(amount)}`,
      );
    const path = [];
    for (let range = model.parent[item]; range >= 0; range = model.parent[range]) {
      const button = element("button", model.styles[model.style[range]].name);
      button.onclick = () => this.reveal(range);
      path.unshift(button);
    }
    const more = element("p", detail ?? "");
    more.className = "quiet";
    byID("details").replaceChildren(
      element("p", element("b", name), `: ${facts.join(", ")}.`),
      element(
        "p",
        ...(path.length ? [model.delay[item] >= 0 ? "Launched in " : "In ", ...path] : ["Outside any range."]),
      ),
      ...(site ? [element("p", site)] : []),
      more,
    );
  }

  /**
   * Zooms and scrolls so that an item fills the view.
   * @param {number} item or -1 for the whole run
   */
  fit(item) {
    const { model, canvas } = this;
    if (item < 0) {
      canvas.show(model.first - model.last, 2 * model.last);
      return;
    }
    // The view includes the launch of GPU work, and any work that a range launched but did not wait for.
    const from = model.start[item] - Math.max(model.delay[item], 0);
    let to = model.end[item];
    for (let i = 0; i < model.count && model.styles[model.style[item]].kind === "range"; i++) {
      if (model.delay[i] < 0 || model.end[i] <= to || model.start[i] - model.delay[i] > model.end[item]) continue;
      let range = model.parent[i];
      while (range >= 0 && range !== item) range = model.parent[range];
      if (range === item) to = model.end[i];
    }
    const margin = Math.max((to - from) / 8, 1000);
    const y = model.rowOf(item).y;
    const scroller = canvas.scroller;
    canvas.show(from - margin, to + margin);
    if (y < scroller.scrollTop + RULER || y + ROW > scroller.scrollTop + scroller.clientHeight)
      scroller.scrollTop = y - scroller.clientHeight / 2;
  }

  /** @param {number} item */
  reveal(item) {
    this.select(item);
    this.fit(item);
  }

  /**
   * @param {number} factor
   * @param {number} x the position that does not move, or NaN for the middle of the view
   */
  zoom(factor, x) {
    const { from, to } = this.canvas;
    const pivot = x >= GUTTER ? this.canvas.timeAt(x) : (from + to) / 2;
    factor = Math.max(factor, SHORTEST_VIEW / (to - from));
    this.canvas.show(pivot - (pivot - from) * factor, pivot + (to - pivot) * factor);
  }

  /** @param {number} pixels */
  pan(pixels) {
    const { from, to, scale } = this.canvas;
    this.canvas.show(from + pixels * scale, to + pixels * scale);
  }

  /** @param {boolean} exact as for Model.search */
  search(exact) {
    this.model.search(this.input.value, exact);
    this.match = -1;
    byID("matches").textContent = this.model.searching ? `${this.model.matches.length.toLocaleString("en")} found` : "";
    this.canvas.invalidate();
  }

  /**
   * Goes to the next or the previous match of the search.
   * @param {number} direction 1 or -1
   */
  nextMatch(direction) {
    const { matches } = this.model;
    if (matches.length === 0) return;
    this.match = (Math.max(this.match, direction > 0 ? -1 : 0) + direction + matches.length) % matches.length;
    byID("matches").textContent = `${(this.match + 1).toLocaleString("en")} of ${matches.length.toLocaleString("en")}`;
    this.reveal(matches[this.match]);
  }

  listenToPointer() {
    const { canvas, model } = this;
    const target = canvas.element;
    let dragged = 0;
    target.addEventListener(
      "wheel",
      (e) => {
        if (e.offsetX < GUTTER) return; // Over the labels, the wheel scrolls the lanes.
        e.preventDefault();
        const unit = e.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
        if (e.shiftKey || Math.abs(e.deltaX) > Math.abs(e.deltaY)) this.pan((e.deltaX || e.deltaY) * unit);
        else this.zoom(Math.exp(e.deltaY * unit * (e.ctrlKey ? 0.01 : 0.003)), e.offsetX);
      },
      { passive: false },
    );
    target.onpointerdown = (e) => {
      dragged = 0;
      target.setPointerCapture(e.pointerId);
    };
    target.onpointermove = (e) => {
      this.pointerX = e.offsetX;
      if (target.hasPointerCapture(e.pointerId)) {
        dragged += Math.abs(e.movementX) + Math.abs(e.movementY);
        canvas.scroller.scrollTop -= e.movementY;
        this.pan(-e.movementX);
        return;
      }
      const item = canvas.itemAt(e.offsetX, e.offsetY);
      target.style.cursor = item < 0 ? "grab" : "pointer";
      target.title =
        item < 0 ? "" : `${model.styles[model.style[item]].name}: ${duration(model.end[item] - model.start[item])}`;
    };
    target.onpointerleave = () => {
      this.pointerX = NaN;
    };
    target.onclick = (e) => {
      if (dragged < 4) this.select(canvas.itemAt(e.offsetX, e.offsetY));
    };
    target.ondblclick = () => this.fit(canvas.selected);
  }

  listenToKeys() {
    /** @type {Record<string, () => void>} */
    const actions = {
      w: () => this.zoom(0.7, this.pointerX),
      s: () => this.zoom(1 / 0.7, this.pointerX),
      a: () => this.pan(-120),
      d: () => this.pan(120),
      f: () => this.fit(this.canvas.selected),
      escape: () => this.select(-1),
    };
    document.onkeydown = (e) => {
      if (e.target !== this.input && !e.ctrlKey && !e.metaKey && !e.altKey) actions[e.key.toLowerCase()]?.();
    };
    this.input.oninput = () => this.search(false);
    this.input.onkeydown = (e) => {
      if (e.key === "Enter") this.nextMatch(e.shiftKey ? -1 : 1);
    };
  }

  listenToPage() {
    const { canvas } = this;
    byID("next").onclick = () => this.nextMatch(1);
    byID("previous").onclick = () => this.nextMatch(-1);
    byID("reset").onclick = () => this.fit(-1);
    canvas.scroller.onscroll = () => canvas.invalidate();
    new ResizeObserver(() => canvas.invalidate()).observe(canvas.scroller);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => canvas.invalidate();
    for (const row of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("tr[data-name]"))) {
      row.onclick = () => {
        const start = Number(row.dataset.start);
        const end = Number(row.dataset.end);
        this.input.value = row.dataset.name ?? "";
        this.search(true);
        if (end > start) canvas.show(start - (end - start) / 4, end + (end - start) / 4);
        else this.nextMatch(1);
        byID("tools").scrollIntoView({ block: "nearest" });
      };
      row.onkeydown = (e) => {
        if (e.key === "Enter") row.click();
      };
    }
  }
}

Model.load(JSON.parse(byID("data").textContent ?? "")).then(
  (model) => new Controls(model),
  (error) => {
    byID("details").textContent = `This browser cannot show the timeline: ${error}`;
  },
);
