// Chooses the colours of items. Those with a meaning are variables in page.css, so that the legend has the same.

/** @typedef {{fill: string, ink: string}} Paint the colours of an item and of its text */

/** @type {Record<string, string>} */
const KIND_COLORS = {
  sync: "wait",
  alloc: "alloc",
  compile: "compile",
  copy: "copy",
  collective: "collective",
  launch: "code",
  line: "code",
  "sampled line": "code",
  step: "step",
};

/** The variables of page.css, as they are in the present colour scheme. */
class Theme {
  constructor() {
    this.variables = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    this.colors = new Map();
    /** @type {Map<Style, Paint>} */
    this.paints = new Map();
  }

  /** @param {string} name */
  color(name) {
    const color = this.colors.get(name) ?? this.variables.getPropertyValue(`--${name}`);
    this.colors.set(name, color);
    return color;
  }

  /** @param {Style} style */
  paint(style) {
    let paint = this.paints.get(style);
    if (!paint) {
      paint = this.choosePaint(style);
      this.paints.set(style, paint);
    }
    return paint;
  }

  /**
   * @param {Style} style
   * @returns {Paint}
   */
  choosePaint({ name, kind, color, alarm, pattern }) {
    const variable = alarm ? "alarm" : kind === "idle" ? name.slice("idle: ".length) : KIND_COLORS[kind];
    const fill = color ?? (variable && this.color(variable));
    if (!fill) return { fill: colorOfName(pattern ?? name, kind === "kernel"), ink: "#111" };
    const [r, g, b] = [1, 3, 5].map((i) => parseInt(fill.slice(i, i + 2), 16));
    return { fill, ink: 0.3 * r + 0.59 * g + 0.11 * b > 130 ? "#111" : "#fff" };
  }
}

/**
 * Returns a green for the GPU and a blue for the host, which is always the same for one name.
 * @param {string} name
 * @param {boolean} onGPU
 */
function colorOfName(name, onGPU) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 0;
  const [hue, lightness] = onGPU ? [85 + ((hash >>> 8) % 75), 48] : [195 + ((hash >>> 8) % 45), 66];
  return `hsl(${hue} 55% ${lightness + ((hash >>> 20) % 16)}%)`;
}

/**
 * Explains the colours that the page uses.
 * @param {Model} model
 */
function legendOf({ data }) {
  /** @type {Record<string, string>} */
  const meanings = {
    kernel: "busy:kernel",
    range: "range:range",
    copy: "copy:copy",
    collective: "collective:collective",
    sync: "wait:wait",
    alloc: "alloc:allocation",
    compile: "compile:load",
    line: "code:line of code",
    "sampled line": "code:line of code",
    step: "step:step",
  };
  const entries = data.styles.map(({ name, kind, alarm }) => {
    if (alarm) return "alarm:failure or suspect";
    return kind === "idle" ? `${name.slice("idle: ".length)}:${name}` : meanings[kind];
  });
  if (data.processes.some(({ untraced }) => untraced.length > 0)) entries.push("untraced:untraced");
  const swatches = [...new Set(entries)].filter(Boolean).map((entry) => {
    const colon = entry.indexOf(":");
    return element("span", element(`i.${entry.slice(0, colon)}`), entry.slice(colon + 1));
  });
  return [...swatches, element("span", "Where events are too small to draw, height shows how busy the lane was.")];
}
