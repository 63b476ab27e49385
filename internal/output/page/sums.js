// Adds up what is in a step, a range or a stretch of time, by the names that the report's tables use.

/** The kinds of item that other items belong to. */
const HOLDS_OTHERS = ["step", "range", "request"];

/** @typedef {{time: number, count: number, max: number, longest: number, estimated: boolean}} Sum */

class Sums {
  /**
   * @param {Model} model
   * @param {number} process
   * @param {Span} span
   */
  constructor(model, process, span) {
    this.model = model;
    this.process = process;
    this.span = span;
    /** Whether the page has all the events that belong here. */
    this.complete = !model.isOutlined(span);
    /** @type {Map<string, number>} how the time divides */
    this.parts = new Map();
    /** @type {Record<"work" | "calls" | "ranges" | "lines", Map<string, Sum>>} */
    this.tables = { work: new Map(), calls: new Map(), ranges: new Map(), lines: new Map() };
  }

  /**
   * Counts the part of each event that is within a time, as report --from and --to do.
   * @param {Model} model
   * @param {number} process
   * @param {Span} span
   */
  static ofSpan(model, process, span) {
    const sums = new Sums(model, process, span);
    model.each(process, span, (i) => sums.addPart(i));
    if (sums.complete) sums.divide(0);
    return sums;
  }

  /**
   * Counts what belongs to a step or a range, wherever its work ran.
   * @param {Model} model
   * @param {number} item
   */
  static ofItem(model, item) {
    const { process } = model.rowOf(item).track;
    const sums = new Sums(model, process, model.extent(item));
    const [busy, , earlier, later, ...idle] = model.values(item);
    if (model.styleOf(item).kind === "step") {
      model.each(process, [-Infinity, Infinity], (i) => model.step[i] === item && sums.add(i, model.length(i)));
      sums.complete &&= !model.isOutlined([sums.span[0] + earlier, sums.span[1] + later]);
      sums.parts.set("GPU busy", busy);
      model.data.causes.forEach((cause, i) => {
        sums.parts.set(cause === "untraced" ? cause : `idle: ${cause}`, idle[i]);
      });
      return sums;
    }
    model.each(process, sums.span, (i, track) => {
      let range = model.parent[i];
      while (range >= 0 && range !== item) range = model.parent[range];
      if (range === item) sums.add(i, model.length(i));
      else if (track.kind === "steps") sums.addPart(i);
    });
    if (sums.complete) sums.divide(busy);
    return sums;
  }

  /** @param {number} item */
  addPart(item) {
    const { start, end } = this.model;
    const time = Math.min(end[item], this.span[1]) - Math.max(start[item], this.span[0]);
    if (time > 0 || start[item] === end[item]) this.add(item, time);
  }

  /**
   * @param {number} item
   * @param {number} time the part of its duration that counts
   */
  add(item, time) {
    const { model, tables } = this;
    const { kind, name, row } = model.styleOf(item);
    const table = TABLE_OF_KIND[kind];
    if (!table || (kind === "range" && !row)) return;
    const sum = sumIn(tables[table], row ?? name, item);
    sum.count++;
    sum.time += time;
    sum.estimated ||= kind === "sampled line";
    if (time > sum.max) Object.assign(sum, { max: time, longest: item });
  }

  /**
   * Divides the time by what the GPU did. Only long gaps have items, so the causes of the others are not known here.
   * @param {number} own the busy time of a range's own work, or 0
   */
  divide(own) {
    const { model, parts, span } = this;
    const { untraced, working } = model.data.processes[this.process];
    /** @type {Span[]} */
    const work = [];
    /** @type {Map<string, number>} */
    const gaps = new Map();
    if (working[0] === working[1]) return;
    model.each(this.process, span, (i, track) => {
      const { kind, name } = model.styleOf(i);
      const [from, to] = [Math.max(model.start[i], span[0]), Math.min(model.end[i], span[1])];
      if (track.kind === "stream") work.push([from, to]);
      else if (kind === "idle") gaps.set(name, (gaps.get(name) ?? 0) + to - from);
    });
    const busy = unionLength(work);
    parts.set("GPU busy", own || busy);
    parts.set("GPU busy with other work", own && Math.max(busy - own, 0));
    for (const [name, time] of gaps) parts.set(name, time);
    const known = unionLength([...work, ...clipped(untraced, span)]);
    const outside = clipped(
      [
        [-Infinity, working[0]],
        [working[1], Infinity],
      ],
      span,
    );
    const accounted = unionLength([...work, ...clipped(untraced, span), ...outside]);
    const long = [...gaps.values()].reduce((a, b) => a + b, 0);
    parts.set("idle: shorter gaps", Math.max(span[1] - span[0] - accounted - long, 0));
    parts.set("untraced", known - busy);
    parts.set("before the first GPU work, or after the last", accounted - known);
  }
}

/** @type {Record<string, keyof Sums["tables"]>} */
const TABLE_OF_KIND = {
  kernel: "work",
  copy: "work",
  collective: "work",
  sync: "calls",
  alloc: "calls",
  compile: "calls",
  range: "ranges",
  line: "lines",
  "sampled line": "lines",
};

/**
 * @param {Map<string, Sum>} table
 * @param {string} name
 * @param {number} item that a new sum leads to
 */
function sumIn(table, name, item) {
  const sum = table.get(name) ?? { time: 0, count: 0, max: 0, longest: item, estimated: false };
  table.set(name, sum);
  return sum;
}

/**
 * @param {Span[]} spans
 * @param {Span} within
 * @returns {Span[]}
 */
function clipped(spans, [from, to]) {
  return spans.flatMap(([start, end]) =>
    start < to && end > from ? [[Math.max(start, from), Math.min(end, to)]] : [],
  );
}

/** @param {Span[]} spans which it sorts */
function unionLength(spans) {
  let sum = 0;
  let reached = -Infinity;
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
    sum += Math.max(to - Math.max(from, reached), 0);
    reached = Math.max(reached, to);
  }
  return sum;
}
