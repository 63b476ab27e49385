// Holds the page's state, and tells each view when it has changed. A view is anything with an update method.

/** The view cannot be zoomed in to fewer nanoseconds than this. */
const SHORTEST_VIEW = 100;

class App {
  /** @param {Model} model */
  constructor(model) {
    const { first, last, home } = model.data;
    const margin = Math.max((last - first) / 50, SHORTEST_VIEW);
    /** @type {Span} the widest view */
    this.limits = [first - margin, last + margin];
    this.model = model;
    this.theme = new Theme();
    this.address = new Address();
    this.state = parseState("", model);
    this.matches = new Matches(model, this.state);
    this.lanes = new Lanes(this);
    this.canvas = new Canvas(this);
    this.strips = new Strips(this);
    /** @type {{update: () => void}[]} */
    this.views = [
      this.lanes,
      this.canvas,
      this.strips,
      new Charts(this),
      new Details(this),
      new SelectionTables(this),
      new Controls(this),
    ];
    if (model.data.flame.stacks.length > 0) new Flame(model);
    byID("legend").append(...legendOf(model));

    const restore = () => {
      this.arrive(parseState(location.hash || home, model));
      this.address.cancel();
    };
    window.onpopstate = restore;
    restore();
    if (location.hash) byID("explorer").scrollIntoView({ block: "nearest" });
    matchMedia("(prefers-color-scheme: dark)").onchange = () => {
      this.theme = new Theme();
      this.apply({});
    };
  }

  /** @returns {Span} */
  get view() {
    return this.state.view ?? this.limits;
  }

  /**
   * Changes the state and the views, but not the URL.
   * @param {Partial<State>} changes
   */
  apply(changes) {
    const before = this.state;
    this.state = { ...before, ...changes };
    const [low, high] = this.limits;
    const [from, to] = this.view;
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW), high - low);
    const start = Math.min(Math.max((from + to - length) / 2, low), high - length);
    this.state.view = [start, start + length];
    if (before.query !== this.state.query || before.row !== this.state.row) {
      this.matches = new Matches(this.model, this.state);
    }
    for (const view of this.views) view.update();
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} isNewPlace whether Back should undo them
   */
  change(changes, isNewPlace = false) {
    this.apply(changes);
    this.address.save(this.state, isNewPlace);
  }

  /**
   * Selects an item or a time, and leaves the view as it is.
   * @param {number} item
   * @param {Span | null} span
   */
  select(item, span) {
    this.change({ item, span, process: -1 }, true);
    byID("details").scrollIntoView({ block: "nearest" });
  }

  /**
   * Applies a state, and brings what it selects into view.
   * @param {State} state
   */
  arrive(state) {
    const { item, span } = state;
    const extent = item >= 0 ? this.model.extent(item) : span;
    this.apply({ ...state, view: state.view ?? (extent && padded(extent)) });
    if (item >= 0 && !state.view) this.apply({ toggled: this.lanes.exposing(item) });
    this.canvas.scrollTo(item >= 0 ? this.model.rowOf(item).track.process : state.process, item);
  }

  /**
   * Selects an item, and brings it into view.
   * @param {number} item or -1 to do nothing
   * @param {boolean} keepsZoom whether the view only moves, and only if it has to
   */
  reveal(item, keepsZoom = false) {
    if (item < 0) return;
    const [from, to] = this.view;
    const { start, end } = this.model;
    const shift = end[item] < from || start[item] > to ? start[item] - (from + to) / 2 : 0;
    this.arrive({ ...this.state, item, span: null, process: -1, view: keepsZoom ? [from + shift, to + shift] : null });
    this.address.save(this.state, !keepsZoom);
  }

  /** Fits the selection to the view. Without a selection, the view stays. */
  fit() {
    if (this.state.item < 0 && !this.state.span) return;
    this.arrive({ ...this.state, view: null });
    this.address.save(this.state, true);
  }

  /** @param {number} direction 1 or -1 */
  nextMatch(direction) {
    this.reveal(this.matches.next(direction, this.state));
  }

  /**
   * Goes where a link leads. One that only marks items leads to the next of them.
   * @param {string} url
   */
  follow(url) {
    const { toggled, pinned, view } = this.state;
    const state = { ...parseState(url, this.model), toggled, pinned };
    if (state.item < 0 && !state.span && !state.view) {
      this.apply({ ...state, view });
      state.item = this.matches.next(1, this.state);
      state.view = state.item < 0 ? view : null;
    }
    this.arrive(state);
    this.address.save(this.state, true);
    byID("explorer").scrollIntoView({ block: "start" });
    this.canvas.element.focus({ preventScroll: true });
  }
}

/**
 * @param {Span} span
 * @returns {Span}
 */
function padded([from, to]) {
  const margin = Math.max((to - from) / 10, to > from ? 1000 : 100_000);
  return [from - margin, to + margin];
}

/** Resolves to the app, for tests. */
const started = Model.load(JSON.parse(byID("data").textContent ?? "")).then(
  (model) => new App(model),
  (error) => {
    byID("details").textContent = `This browser cannot show the timeline: ${error}`;
  },
);
