// Draws the part of the timeline that is in view. The cost depends on the number of pixels, not of items.

// These sizes are in CSS pixels.
const GUTTER = 190; // the width of the column of labels
const RULER = 22; // the height of the time axis
const ROW = 18; // the height of a row of items
const HEADING = 22; // the height of a process's name
const TRACK_GAP = 5; // the space above each thread or stream

// The view cannot be zoomed in to fewer nanoseconds than this.
const SHORTEST_VIEW = 100;

/** @type {Record<string, string>} */
const KIND_COLORS = {
  sync: "#aab2bb",
  alloc: "#b59ae0",
  launch: "#c9b8a6",
  compile: "#e8b23a",
  copy: "#e58fc0",
  failure: "#e5484d",
  step: "#7f93b0",
  idle: "#f08a5d",
};

/**
 * Returns the colours of an item and of its text. Without a colour of its own, it gets one from its name.
 * @param {Style} style
 * @returns {{fill: string, ink: string}}
 */
function paintOf({ name, kind, color }) {
  const fixed = color ?? KIND_COLORS[kind];
  if (fixed) {
    const [r, g, b] = [1, 3, 5].map((i) => parseInt(fixed.slice(i, i + 2), 16));
    return { fill: fixed, ink: 0.3 * r + 0.59 * g + 0.11 * b > 130 ? "#111" : "#fff" };
  }
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 0;
  const [hue, lightness] = kind === "kernel" ? [60 + ((hash >>> 8) % 110), 52] : [180 + ((hash >>> 8) % 100), 68];
  return { fill: `hsl(${hue} 58% ${lightness + ((hash >>> 20) % 14)}%)`, ink: "#111" };
}

// biome-ignore lint/correctness/noUnusedVariables: controls.js uses it.
class Canvas {
  /**
   * @param {Model} model
   * @param {HTMLCanvasElement} element
   * @param {HTMLElement} scroller
   */
  constructor(model, element, scroller) {
    this.model = model;
    this.element = element;
    this.scroller = scroller;
    this.context = /** @type {CanvasRenderingContext2D} */ (element.getContext("2d"));
    this.paints = model.styles.map(paintOf);
    this.from = model.first;
    this.to = model.last;
    this.selected = -1;
    this.scheduled = false;

    /** @type {{y: number, text: string, isProcess: boolean}[]} */
    this.labels = [];
    let y = RULER;
    model.rows.forEach((row, i) => {
      const previous = model.rows[i - 1]?.track;
      if (row.track.process !== previous?.process) {
        this.labels.push({ y, text: row.track.process, isProcess: true });
        y += HEADING;
      }
      if (row.track !== previous) {
        y += TRACK_GAP;
        this.labels.push({ y, text: row.track.label, isProcess: false });
      }
      row.y = y;
      y += ROW;
    });
    /** @type {HTMLElement} */ (element.parentElement).style.height = `${y + TRACK_GAP}px`;
  }

  /** @returns {number} nanoseconds for each pixel */
  get scale() {
    return (this.to - this.from) / Math.max(this.scroller.clientWidth - GUTTER, 1);
  }

  /**
   * @param {number} x
   * @returns {number}
   */
  timeAt(x) {
    return this.from + (x - GUTTER) * this.scale;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {number} an item, or -1
   */
  itemAt(x, y) {
    const rows = this.model.rows;
    const top = y + this.scroller.scrollTop;
    const row = rows[bisect(0, rows.length, (r) => rows[r].y + ROW > top)];
    return x >= GUTTER && y >= RULER && row?.y <= top ? this.model.itemAt(row, this.timeAt(x), 3 * this.scale) : -1;
  }

  /**
   * Shows an interval of time, moved and shortened as needed to stay within the run.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const margin = (this.model.last - this.model.first) / 50;
    const low = this.model.first - margin;
    const high = this.model.last + margin;
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW), high - low);
    this.from = Math.min(Math.max((from + to - length) / 2, low), high - length);
    this.to = this.from + length;
    this.invalidate();
  }

  /** Schedules a redraw for the next animation frame. */
  invalidate() {
    if (!this.scheduled) requestAnimationFrame(() => this.draw());
    this.scheduled = true;
  }

  draw() {
    this.scheduled = false;
    const { context, element, model } = this;
    const ratio = devicePixelRatio;
    const width = this.scroller.clientWidth;
    const height = this.scroller.clientHeight;
    const top = this.scroller.scrollTop;
    const theme = getComputedStyle(element);
    const [paper, ink, quiet, line, band] = ["paper", "ink", "quiet", "line", "band"].map((name) =>
      theme.getPropertyValue(`--${name}`),
    );
    if (element.width !== Math.round(width * ratio) || element.height !== Math.round(height * ratio)) {
      element.style.height = `${height}px`;
      element.width = Math.round(width * ratio);
      element.height = Math.round(height * ratio);
    }
    context.setTransform(ratio, 0, 0, ratio, 0, -top * ratio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.fillStyle = paper;
    context.fillRect(0, top, width, height);

    const scale = this.scale;
    for (
      let r = bisect(0, model.rows.length, (i) => model.rows[i].y + ROW > top);
      model.rows[r]?.y < top + height;
      r++
    ) {
      const row = model.rows[r];
      context.globalAlpha = model.searching ? 0.2 : 1;
      this.drawItems(row.y, row.last - row.first, (i) => row.first + i, scale, width);
      context.globalAlpha = 1;
      this.drawItems(row.y, row.matches.length, (i) => row.matches[i], scale, width);
    }
    this.drawSelection(ink, scale, width);

    context.fillStyle = paper;
    context.fillRect(0, top, GUTTER, height);
    for (const { y, text, isProcess } of this.labels) {
      if (y + HEADING < top || y > top + height) continue;
      context.fillStyle = isProcess ? band : line;
      context.fillRect(0, isProcess ? y : y - 3, width, isProcess ? HEADING : 1);
      context.fillStyle = isProcess ? ink : quiet;
      this.drawText(text, isProcess ? 8 : 16, y + (isProcess ? HEADING : ROW) / 2, isProcess ? width : GUTTER - 20);
    }
    context.fillStyle = paper;
    context.fillRect(0, top, width, RULER);
    context.fillStyle = quiet;
    this.drawRuler(top, scale);
    element.dataset.view = `${Math.round(this.from)} ${Math.round(this.to)}`;
  }

  /**
   * Draws items of one row, at most one for each pixel.
   * @param {number} y
   * @param {number} count
   * @param {(i: number) => number} nth gives the index of each item, in order of time
   * @param {number} scale
   * @param {number} width
   */
  drawItems(y, count, nth, scale, width) {
    const { context, model } = this;
    for (
      let i = bisect(0, count, (k) => model.end[nth(k)] >= this.from);
      i < count && model.start[nth(i)] <= this.to;
    ) {
      const item = nth(i);
      const paint = this.paints[model.style[item]];
      const left = Math.floor(Math.max(GUTTER + (model.start[item] - this.from) / scale, GUTTER));
      const right = Math.max(Math.floor(Math.min(GUTTER + (model.end[item] - this.from) / scale, width)), left + 1);
      context.fillStyle = paint.fill;
      context.fillRect(left, y, right - left - (right - left > 3 ? 1 : 0), ROW - 1);
      if (right - left > 28) {
        context.fillStyle = paint.ink;
        this.drawText(model.styles[model.style[item]].name, left + 3, y + ROW / 2, right - left - 7);
      }
      const drawnUntil = this.from + (right - GUTTER) * scale;
      i = bisect(i + 1, count, (k) => model.end[nth(k)] >= drawnUntil);
    }
  }

  /**
   * Draws text, shortened to fit within maxWidth pixels.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} maxWidth
   */
  drawText(text, x, y, maxWidth) {
    const fits = Math.floor(maxWidth / 6.4);
    this.context.fillText(text.length > fits ? `${text.slice(0, fits - 1)}…` : text, x, y, maxWidth);
  }

  /**
   * Outlines the selected item and its range. For GPU work, it also draws a line from the launch.
   * @param {string} ink
   * @param {number} scale
   * @param {number} width
   */
  drawSelection(ink, scale, width) {
    const { context, model, selected } = this;
    if (selected < 0) return;
    /** @type {(time: number) => number} */
    const x = (time) => GUTTER + (time - this.from) / scale;
    const parent = model.parent[selected];
    context.strokeStyle = ink;
    for (const item of parent < 0 ? [selected] : [parent, selected]) {
      const left = Math.max(x(model.start[item]), -9);
      const right = Math.min(x(model.end[item]), width + 9);
      context.lineWidth = item === selected ? 2 : 1;
      if (right >= left) context.strokeRect(left, model.rowOf(item).y, Math.max(right - left, 2), ROW - 1);
    }
    if (parent >= 0 && model.delay[selected] >= 0) {
      context.lineWidth = 1.5;
      context.beginPath();
      context.moveTo(x(model.start[selected] - model.delay[selected]), model.rowOf(parent).y + ROW - 1);
      context.lineTo(x(model.start[selected]), model.rowOf(selected).y);
      context.stroke();
    }
  }

  /**
   * Draws the time axis. When zoomed in, each tick shows its offset from the first tick, and the gutter
   * shows the first tick's time.
   * @param {number} top
   * @param {number} scale
   */
  drawRuler(top, scale) {
    const minStep = Math.max(110 * scale, 1);
    const power = 10 ** Math.floor(Math.log10(minStep));
    const step = power * ([1, 2, 5].find((n) => n * power >= minStep) ?? 10);
    const first = Math.ceil(Math.max(this.from, 0) / step) * step;
    /** @type {(time: number) => string} */
    const seconds = (time) => `${(time / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(step))))} s`;
    const fine = step < 1e7;
    for (let time = first; time < this.to; time += step) {
      const x = Math.round(GUTTER + (time - this.from) / scale);
      this.context.fillRect(x, top + 6, 1, RULER - 8);
      this.context.fillText(fine ? `+${duration(time - first)}` : seconds(time), x + 4, top + RULER / 2);
    }
    if (fine) this.context.fillText(seconds(first), 8, top + RULER / 2);
  }
}
