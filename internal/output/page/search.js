// Finds the items that match a search, or that a row of a table counts.

class Matches {
  /**
   * @param {Model} model
   * @param {State} state
   */
  constructor(model, { query, row }) {
    this.model = model;
    this.set = row < 0 ? null : model.data.rows[row];
    this.text = query.trim().replace(/\s+/g, " ").toLowerCase();
    /** @type {Map<Row, number[]>} the matches in each row, in order of time */
    this.byRow = new Map();
    this.count = 0;
    if (!this.set && !this.text) return;
    const testOf = this.set ? this.rowTest(this.set) : this.textTest();
    for (const each of model.rows) {
      const test = testOf(each);
      const found = [];
      for (let i = each.first; i < each.last; i++) if (test(i)) found.push(i);
      this.byRow.set(each, found);
      this.count += found.length;
    }
  }

  /**
   * @param {RowSet} set
   * @returns {(row: Row) => (item: number) => boolean}
   */
  rowTest({ styles, scope }) {
    const { model } = this;
    const wanted = new Uint8Array(model.data.styles.length);
    for (const style of styles) wanted[style] = 1;
    const steady = scope === "in steady steps" ? 1 : 0;
    return () => (i) => wanted[model.style[i]] === 1 && (scope === "" || model.steady[i] === steady);
  }

  /**
   * Looks for the text in all that the details say of an item itself.
   * @returns {(row: Row) => (item: number) => boolean}
   */
  textTest() {
    const { model, text } = this;
    const { data } = model;
    // "request 1" must not find request 13.
    const pattern = new RegExp(
      text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + (/[ :]\d+$/.test(text) ? "(?!\\d)" : ""),
      "i",
    );
    /** @type {(text: string | undefined) => boolean} */
    const has = (text) => text !== undefined && pattern.test(text);
    const inFrame = data.frames.map(({ name, place }) => has(`${name} ${place}`));
    const inStack = data.stacks.map((frames) => frames?.some((frame) => inFrame[frame]));
    const inNote = data.notes.map(has);
    const inStyle = data.styles.map(
      (s) =>
        [s.name, s.detail, s.full, s.pattern, s.row, s.site].some(has) ||
        s.kind === text ||
        inStack[(s.stack ?? 0) - 1],
    );
    const hasNumber = /\d$/.test(text);
    return ({ track }) => {
      if (has(`${data.processes[track.process].name}: ${track.label}`)) return () => true;
      const byName = hasNumber && track.kind === "steps";
      return (i) =>
        inStyle[model.style[i]] || (model.note[i] >= 0 && inNote[model.note[i]]) || (byName && has(model.name(i)));
    };
  }

  /**
   * Counts the matches of a row that come before a place in the order of time. Items break ties.
   * @param {number[]} found
   * @param {number} time
   * @param {number} item
   */
  countBefore(found, time, item) {
    const { start } = this.model;
    return bisect(0, found.length, (k) => start[found[k]] > time || (start[found[k]] === time && found[k] >= item));
  }

  /** @param {number} item */
  has(item) {
    const found = (item >= 0 && this.byRow.get(this.model.rowOf(item))) || [];
    return found[bisect(0, found.length, (k) => found[k] >= item)] === item;
  }

  /**
   * Returns the match after or before the selected one. If none is selected, it counts from the start of the view.
   * It goes round at the end of the run, and returns -1 if nothing matches.
   * @param {number} direction 1 or -1
   * @param {State} state
   */
  next(direction, { item, view }) {
    const { start } = this.model;
    /** @type {(time: number, from: number) => number | undefined} */
    const nearest = (time, from) =>
      [...this.byRow.values()]
        .map((found) => found[this.countBefore(found, time, from) - (direction < 0 ? 1 : 0)])
        .filter((candidate) => candidate !== undefined)
        .sort((a, b) => direction * (start[a] - start[b] || a - b))[0];
    const found = this.has(item) ? nearest(start[item], item + Math.max(direction, 0)) : nearest(view?.[0] ?? 0, 0);
    return found ?? nearest(-direction * Infinity, 0) ?? -1;
  }

  /**
   * Says how many match, and which of them is selected.
   * @param {number} item
   */
  status(item) {
    const { set, model } = this;
    if (!set && !this.text) return "";
    let text = `${count(this.count)} found`;
    if (this.has(item)) {
      let position = 1;
      for (const found of this.byRow.values()) position += this.countBefore(found, model.start[item], item);
      text = `${count(position)} of ${count(this.count)}`;
    }
    if (!set) return model.data.outlined.length > 0 ? `${text} where there is detail` : text;
    if (set.scope) text += ` ${set.scope}`;
    if (set.measured > this.count) text += `, and ${count(set.measured - this.count)} without detail`;
    return text;
  }
}
