// Holds the timeline's data. An item is a range, a call or a piece of GPU work. It is identified by its
// index into the model's arrays, and -1 means no item. Times are nanoseconds since the run began.
//
// page.go joins model.js, canvas.js and controls.js into one script, so they share one scope.

/** @typedef {{name: string, kind: string, color?: string, detail?: string, site?: string}} Style */
/** @typedef {{process: string, label: string, onGPU: boolean, rows: number[]}} Track */
/** @typedef {{styles: Style[], tracks: Track[], items: string}} Data */
/**
 * A row holds the items with indexes from first to last - 1. They are in order of time and do not overlap.
 * @typedef {{track: Track, first: number, last: number, y: number, matches: number[]}} Row
 */

/**
 * Returns the least i in [low, high) for which reached(i) is true, or high if there is none.
 * @param {number} low
 * @param {number} high
 * @param {(i: number) => boolean} reached
 * @returns {number}
 */
function bisect(low, high, reached) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// biome-ignore lint/correctness/noUnusedVariables: controls.js uses it.
class Model {
  /**
   * Decompresses and decodes the data that is embedded in the page.
   * @param {Data} data
   * @returns {Promise<Model>}
   */
  static async load(data) {
    const text = atob(data.items);
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Model(data, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  /**
   * @param {Data} data
   * @param {Uint8Array} bytes the items, in the encoding that page.go describes
   */
  constructor(data, bytes) {
    this.styles = data.styles;
    this.count = data.tracks.flatMap((track) => track.rows).reduce((a, b) => a + b, 0);
    this.start = new Float64Array(this.count);
    this.end = new Float64Array(this.count);
    /** A copy's bytes, or the time for which a range kept the GPU busy. */
    this.amount = new Float64Array(this.count);
    /** The time from the launch of GPU work to its start, or -1. */
    this.delay = new Float64Array(this.count).fill(-1);
    this.style = new Int32Array(this.count);
    this.parent = new Int32Array(this.count);
    /** @type {Row[]} */
    this.rows = [];
    /** @type {number[]} the items that match the search, in order of time */
    this.matches = [];
    this.searching = false;
    this.first = Infinity;
    this.last = 1;

    let at = 0;
    let i = 0;
    const varint = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        value += (bytes[at] & 127) * scale;
        if (!(bytes[at++] >= 128)) return value;
      }
    };
    for (const track of data.tracks) {
      for (const length of track.rows) {
        const row = { track, first: i, last: i + length, y: 0, matches: [] };
        for (let end = 0; i < row.last; i++) {
          this.start[i] = end + varint();
          this.end[i] = end = this.start[i] + varint();
          this.style[i] = varint();
          this.parent[i] = varint() - 1;
          this.amount[i] = varint();
          if (track.onGPU) this.delay[i] = varint() - 1;
        }
        this.rows.push(row);
        this.first = Math.min(this.first, this.start[row.first]);
        this.last = Math.max(this.last, this.end[row.last - 1]);
      }
    }
    this.first = Math.min(this.first, this.last - 1);
  }

  /**
   * @param {number} item
   * @returns {Row}
   */
  rowOf(item) {
    return this.rows[bisect(0, this.rows.length, (r) => this.rows[r].last > item)];
  }

  /**
   * Returns the item of a row that is nearest to a time, or -1 if none is within the tolerance.
   * @param {Row} row
   * @param {number} time
   * @param {number} tolerance
   * @returns {number}
   */
  itemAt(row, time, tolerance) {
    const after = bisect(row.first, row.last, (i) => this.end[i] >= time);
    const ahead = after < row.last ? this.start[after] - time : Infinity;
    const behind = after > row.first ? time - this.end[after - 1] : Infinity;
    if (Math.min(ahead, behind) > tolerance) return -1;
    return ahead <= behind ? after : after - 1;
  }

  /**
   * Finds the items whose names contain the text, ignoring case. If exact is set, a name must equal
   * the text instead, either as it is or with N in place of each number.
   * @param {string} text
   * @param {boolean} exact
   */
  search(text, exact) {
    const lower = text.toLowerCase();
    /** @type {(name: string) => boolean} */
    const equals = (name) => name === text || name.replace(/(?<![\p{L}\d])\d+(?![\p{L}\d])/gu, "N") === text;
    const wanted = this.styles.map(
      ({ name }) => text !== "" && (exact ? equals(name) : name.toLowerCase().includes(lower)),
    );
    for (const row of this.rows) {
      row.matches = [];
      for (let i = row.first; i < row.last; i++) if (wanted[this.style[i]]) row.matches.push(i);
    }
    this.matches = this.rows.flatMap((row) => row.matches).sort((a, b) => this.start[a] - this.start[b]);
    this.searching = text !== "";
  }
}

/**
 * Formats a duration with three significant digits.
 * @param {number} ns
 * @returns {string}
 */
// biome-ignore lint/correctness/noUnusedVariables: canvas.js and controls.js use it.
function duration(ns) {
  const [size, unit] = ns >= 999.5e6 ? [1e9, "s"] : ns >= 999.5e3 ? [1e6, "ms"] : ns >= 999.5 ? [1e3, "µs"] : [1, "ns"];
  const value = ns / size;
  return `${value >= 100 || size === 1 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}
