// The timeline's items, in arrays by number. Times are nanoseconds since the run began.

/** @typedef {{name: string, kind: string, color?: string, detail?: string}} Style */
/** @typedef {{process: string, label: string, onGPU: boolean, rows: number[]}} Track */
/** @typedef {{styles: Style[], tracks: Track[], items: string}} Data */
/**
 * A row's items are first to last - 1, in order of time, and none overlaps another.
 * @typedef {{track: Track, first: number, last: number, y: number, matches: number[]}} Row
 */

/**
 * Returns the least i from low to high for which reached(i), or high.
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

class Model {
  /**
   * @param {Data} data
   * @returns {Promise<Model>}
   */
  static async load(data) {
    const text = atob(data.items), packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Model(data, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  /**
   * @param {Data} data
   * @param {Uint8Array} bytes as page.go describes them
   */
  constructor(data, bytes) {
    this.styles = data.styles;
    this.count = data.tracks.flatMap((track) => track.rows).reduce((a, b) => a + b, 0);
    this.start = new Float64Array(this.count);
    this.end = new Float64Array(this.count);
    this.amount = new Float64Array(this.count);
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

    let at = 0, i = 0;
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
   * Returns the item of a row that is nearest to a time, and within slack of it, or -1.
   * @param {Row} row
   * @param {number} time
   * @param {number} slack
   * @returns {number}
   */
  itemAt(row, time, slack) {
    const after = bisect(row.first, row.last, (i) => this.end[i] >= time);
    const ahead = after < row.last ? this.start[after] - time : Infinity;
    const behind = after > row.first ? time - this.end[after - 1] : Infinity;
    if (Math.min(ahead, behind) > slack) return -1;
    return ahead <= behind ? after : after - 1;
  }

  /**
   * Finds the items whose names hold the text in any case or, with whole, are it. A whole name may
   * be a pattern, with N for a number.
   * @param {string} text
   * @param {boolean} whole
   */
  search(text, whole) {
    const lower = text.toLowerCase();
    /** @type {(name: string) => boolean} */
    const isIt = (name) => name === text || name.replace(/(?<![\p{L}\d])\d+(?![\p{L}\d])/gu, "N") === text;
    const wanted = this.styles.map(({ name }) => text !== "" && (whole ? isIt(name) : name.toLowerCase().includes(lower)));
    for (const row of this.rows) {
      row.matches = [];
      for (let i = row.first; i < row.last; i++) if (wanted[this.style[i]]) row.matches.push(i);
    }
    this.matches = this.rows.flatMap((row) => row.matches).sort((a, b) => this.start[a] - this.start[b]);
    this.searching = text !== "";
  }
}

/**
 * @param {number} ns
 * @returns {string}
 */
function duration(ns) {
  const [size, unit] = ns >= 999.5e6 ? [1e9, "s"] : ns >= 999.5e3 ? [1e6, "ms"] : ns >= 999.5 ? [1e3, "µs"] : [1, "ns"];
  const value = ns / size;
  return `${value >= 100 || size === 1 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}
