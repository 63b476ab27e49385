// Holds the timeline's data, which pack.go describes. An item is a range, a call, some GPU work, a step or a gap.
// It is identified by its index into the model's arrays, and -1 means no item. Times are nanoseconds since the run began.

/** @typedef {[number, number]} Span from one time to another */
/**
 * @typedef {{name: string, kind: string, color?: string, alarm?: boolean, detail?: string, full?: string,
 *   pattern?: string, row?: string, site?: string, stack?: number}} Style
 */
/** @typedef {{name: string, place: string, own?: boolean}} Frame */
/** @typedef {{name: string, untraced: Span[], working: Span}} Process */
/** @typedef {{process: number, label: string, kind: string, rows: number[], outline?: string}} Track */
/** @typedef {{title: string, process: number, bars: number[], counted: boolean[], typical: number}} Strip */
/** @typedef {{name: string, scope: string, styles: number[], measured: number}} RowSet */
/** @typedef {{stack: number, after?: boolean, times: number[], estimated: boolean[]}} StackCost */
/**
 * @typedef {{first: number, last: number, styles: Style[], notes: string[], frames: Frame[], stacks: number[][],
 *   processes: Process[], tracks: Track[], strips: Strip[], rows: RowSet[], endings: {time: number, text: string}[],
 *   causes: string[], flame: {steps: number, stacks: StackCost[]}, home: string, outlined: Span[],
 *   binStart: number, binWidth: number, charts: ChartData[]}} Data
 */
/**
 * A row holds the items with indexes from first to last - 1. They are in order of time and do not overlap.
 * @typedef {{track: Track, first: number, last: number, alarms: number[]}} Row
 */

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 of gzip */
function unpack(base64) {
  return new Response(new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/**
 * Returns how much of the time from one moment to another some spans cover.
 * @param {Span[]} spans which do not overlap
 * @param {number} from
 * @param {number} to
 */
function covered(spans, from, to) {
  return spans.reduce((sum, [start, end]) => sum + Math.max(Math.min(end, to) - Math.max(start, from), 0), 0);
}

class Model {
  /** @param {{description: string, items: string}} packed */
  static async load(packed) {
    const [data, items] = await Promise.all([unpack(packed.description).json(), unpack(packed.items).arrayBuffer()]);
    for (const key in data) data[key] ??= []; // Go writes an empty list as null.
    return new Model(data, new Uint8Array(items));
  }

  /**
   * @param {Data} data
   * @param {Uint8Array} bytes the items
   */
  constructor(data, bytes) {
    this.data = data;
    this.count = data.tracks.flatMap((track) => track.rows).reduce((a, b) => a + b, 0);
    this.start = new Float64Array(this.count);
    this.end = new Float64Array(this.count);
    /** How long after a range's end its work ended. For GPU work, it is minus the time since its launch. */
    this.reach = new Float64Array(this.count);
    /** The sum of the durations of all earlier items, so that any run of items is added up at once. */
    this.before = new Float64Array(this.count + 1);
    this.style = new Int32Array(this.count);
    this.parent = new Int32Array(this.count);
    this.step = new Int32Array(this.count);
    this.note = new Int32Array(this.count);
    this.steady = new Uint8Array(this.count);
    this.firstValue = new Int32Array(this.count + 1);
    /** @type {number[]} */
    this.allValues = [];
    /** @type {Row[]} */
    this.rows = [];
    this.decode(bytes);
  }

  /** @param {Uint8Array} bytes */
  decode(bytes) {
    let at = 0;
    const varint = () => {
      const negative = bytes[at] & 1;
      let value = (bytes[at] & 127) >> 1;
      for (let scale = 64; bytes[at++] >= 128; scale *= 128) value += (bytes[at] & 127) * scale;
      return negative ? -value - 1 : value;
    };
    let i = 0;
    for (const track of this.data.tracks) {
      for (const length of track.rows) {
        /** @type {Row} */
        const row = { track, first: i, last: i + length, alarms: [] };
        for (; i < row.last; i++) {
          const isFirst = i === row.first;
          this.start[i] = (isFirst ? 0 : this.end[i - 1]) + varint();
          this.end[i] = this.start[i] + varint();
          this.before[i + 1] = this.before[i] + this.length(i);
          this.reach[i] = varint();
          this.style[i] = varint();
          this.parent[i] = (isFirst ? -1 : this.parent[i - 1]) + varint();
          this.step[i] = (isFirst ? -1 : this.step[i - 1]) + varint();
          this.note[i] = varint() - 1;
          const flags = varint();
          this.steady[i] = flags & 1;
          for (let n = flags >> 1; n > 0; n--) this.allValues.push(varint());
          this.firstValue[i + 1] = this.allValues.length;
          if (this.styleOf(i).alarm) row.alarms.push(i);
        }
        this.rows.push(row);
      }
    }
  }

  /**
   * Returns the numbers that depend on an item's kind. A range has its busy time, and a copy its bytes. A step has its
   * busy time, its index, how its calls' start and end differ from its own, and its idle time by cause.
   * @param {number} item
   */
  values(item) {
    return this.allValues.slice(this.firstValue[item], this.firstValue[item + 1]);
  }

  /** @param {number} item */
  styleOf(item) {
    return this.data.styles[this.style[item]];
  }

  /** @param {number} item */
  length(item) {
    return this.end[item] - this.start[item];
  }

  /** @param {number} item */
  name(item) {
    const { name, kind } = this.styleOf(item);
    return kind === "step" ? `${name} ${this.allValues[this.firstValue[item] + 1]}` : name;
  }

  /**
   * Returns an item's time, with the launch of GPU work and with any work that a range launched.
   * @param {number} item
   * @returns {Span}
   */
  extent(item) {
    return [this.start[item] + Math.min(this.reach[item], 0), this.end[item] + Math.max(this.reach[item], 0)];
  }

  /** @param {number} item */
  rowOf(item) {
    return this.rows[bisect(0, this.rows.length, (r) => this.rows[r].last > item)];
  }

  /**
   * Names a lane, with its process if there are several.
   * @param {Track} track
   */
  laneName(track) {
    const { processes } = this.data;
    const { name } = processes[track.process];
    return processes.length > 1 || name.startsWith("rank ") ? `${name}: ${track.label}` : track.label;
  }

  /**
   * @param {number | undefined} stack from 1
   * @returns {Frame[]} from the innermost
   */
  frames(stack) {
    return stack ? (this.data.stacks[stack - 1] ?? []).map((frame) => this.data.frames[frame]) : [];
  }

  /**
   * Returns the item of a row that is nearest to a time, or -1 if none is within the tolerance.
   * @param {Row} row
   * @param {number} time
   * @param {number} tolerance
   */
  itemAt(row, time, tolerance) {
    if (row.first === row.last) return -1;
    const after = bisect(row.first, row.last, (i) => this.end[i] >= time);
    const ahead = after < row.last ? this.start[after] - time : Infinity;
    const behind = after > row.first ? time - this.end[after - 1] : Infinity;
    if (Math.min(ahead, behind) > tolerance) return -1;
    return ahead <= behind ? after : after - 1;
  }

  /**
   * Visits the items of a process that touch some time.
   * @param {number} process
   * @param {Span} span
   * @param {(item: number, track: Track) => void} visit
   */
  each(process, [from, to], visit) {
    for (const { track, first, last } of this.rows) {
      if (track.process !== process) continue;
      for (let i = bisect(first, last, (k) => this.end[k] >= from); i < last && this.start[i] <= to; i++)
        visit(i, track);
    }
  }

  /**
   * Reports whether some of a time has only an outline.
   * @param {Span} span
   */
  isOutlined([from, to]) {
    return covered(this.data.outlined, from, to) > 0;
  }
}
