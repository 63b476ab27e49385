// Draws values over time, such as a GPU's counters, under the timeline and on its scale. charts.go describes the data.

/** @typedef {{title: string, unit: string, lines: {name: string, points: string, first: number}[]}} ChartData */

const CHART_HEIGHT = 64;
const LINE_COLORS = ["busy", "accent", "host", "peer", "copy", "collective", "compile", "launch"];

class ChartLine {
  /** @param {ChartData["lines"][0]} data */
  constructor({ name, points, first }) {
    const bytes = new DataView(bytesOf(points).buffer);
    this.name = name;
    this.count = bytes.byteLength / 12;
    this.start = new Float64Array(this.count);
    this.end = new Float64Array(this.count);
    this.value = new Float32Array(this.count);
    this.most = 0;
    for (let i = 0, at = first; i < this.count; i++) {
      this.start[i] = at + 1000 * bytes.getUint32(12 * i, true);
      at = this.start[i] + 1000 * bytes.getUint32(12 * i + 4, true);
      this.end[i] = at;
      this.value[i] = bytes.getFloat32(12 * i + 8, true);
      this.most = Math.max(this.most, this.value[i]);
    }
    // The value of an instant holds until the next.
    for (let i = 0; i + 1 < this.count; i++) if (this.end[i] === this.start[i]) this.end[i] = this.start[i + 1];
  }

  /**
   * Returns the mean between two times, or NaN if nothing is known of them.
   * @param {number} from
   * @param {number} to
   */
  mean(from, to) {
    let [sum, time] = [0, 0];
    for (let i = bisect(0, this.count, (i) => this.end[i] > from); i < this.count && this.start[i] < to; i++) {
      const overlap = Math.min(this.end[i], to) - Math.max(this.start[i], from);
      sum += this.value[i] * overlap;
      time += overlap;
    }
    return sum / time;
  }
}

class Charts {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.charts = app.model.data.charts.map((chart) => ({ ...chart, lines: chart.lines.map((l) => new ChartLine(l)) }));
    this.canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
    this.chooser = /** @type {HTMLSelectElement} */ (element("select"));
    this.caption = element("span.legend");
    this.scheduled = false;
    if (this.charts.length === 0) return;
    this.chooser.append(...this.charts.map(({ title }) => element("option", title)));
    this.chooser.ariaLabel = "Which values to show under the timeline";
    this.chooser.onchange = () => this.update();
    Object.assign(this.canvas, { id: "chart", role: "img", ariaLabel: "Values over the time in view" });
    byID("charts").append(this.canvas, element("div.tools", this.chooser, this.caption));
    new ResizeObserver(() => this.update()).observe(byID("timeline"));
  }

  update() {
    if (this.charts.length > 0 && !this.scheduled) requestAnimationFrame(() => this.draw());
    this.scheduled = true;
  }

  draw() {
    this.scheduled = false;
    const { unit, lines } = this.charts[this.chooser.selectedIndex];
    const { theme, view } = this.app;
    const timeline = byID("timeline").getBoundingClientRect();
    const left = timeline.left - byID("charts").getBoundingClientRect().left;
    const context = contextOf(this.canvas, this.canvas.clientWidth, CHART_HEIGHT);
    const most = unit === "%" ? 100 : Math.max(...lines.map((line) => line.most));
    const scale = (view[1] - view[0]) / timeline.width;
    context.clearRect(0, 0, this.canvas.clientWidth, CHART_HEIGHT);
    context.fillStyle = theme.color("band");
    context.fillRect(left, 0, timeline.width, CHART_HEIGHT);
    context.fillStyle = theme.color("quiet");
    context.textAlign = "right";
    context.textBaseline = "alphabetic";
    context.fillText(withUnit(most, unit), left - 4, 11);
    context.fillText("0", left - 4, CHART_HEIGHT - 2);
    context.lineWidth = 1.5;
    for (const [n, line] of lines.entries()) {
      context.strokeStyle = theme.color(LINE_COLORS[n % LINE_COLORS.length]);
      context.beginPath();
      for (let x = 0, drawing = false; x < timeline.width; x++) {
        const value = line.mean(view[0] + x * scale, view[0] + (x + 1) * scale);
        const y = CHART_HEIGHT - 2 - (value / most) * (CHART_HEIGHT - 4);
        context[drawing ? "lineTo" : "moveTo"](left + x, y);
        drawing = !Number.isNaN(value);
      }
      context.stroke();
    }
    this.describe(unit, lines);
  }

  /**
   * Writes each line's mean in the selected time, or else in the view.
   * @param {string} unit
   * @param {ChartLine[]} lines
   */
  describe(unit, lines) {
    const { theme, view, state } = this.app;
    const [from, to] = state.span ?? view;
    const entries = lines.map((line, n) => {
      const mark = element("b", "━ ");
      mark.style.color = theme.color(LINE_COLORS[n % LINE_COLORS.length]);
      const name = line.name.replace(/^mean /, ""); // The caption says that.
      return element("span", mark, `${name} ${withUnit(line.mean(from, to), unit)}`);
    });
    this.caption.replaceChildren(state.span ? "Means in the selected time: " : "Means in view: ", ...entries);
  }
}

/**
 * @param {number} value or NaN
 * @param {string} unit
 */
function withUnit(value, unit) {
  if (Number.isNaN(value)) return "–";
  return `${value.toFixed(value < 9.95 && unit !== "%" ? 1 : 0)}${unit === "%" ? "" : " "}${unit}`;
}
