// The flame graph's call tree, and its sums over a period. Stacks are deep, so nothing recurses.

/**
 * @typedef {{name: string, object?: string, file?: string, line?: number, language?: string,
 *     note?: string}} Callee
 */

/** @type {Record<string, string>} */
const FRAME_NOTES = {
  '[unknown]': 'Time without a call stack, or code at an unknown address',
  '[cut]': 'Callers that could not be unwound',
};
/** @type {Callee} */
const ROOT = {
  name: 'all threads'
};
/** @type {Callee} */
const FOLDED = {
  name: '[brief calls]',
  note: 'Calls that were too brief for this page to keep'
};

/** Nodes are numbers. The root is 0, and a parent is below its children. */
class FlameTree {
  /** @param {Json} stored As flame_data.h describes it. */
  constructor(stored) {
    /** @type {Callee[]} */
    const functions =
        stored.functions.map((/** @type {Json} */[name, object, file, line, language]) => ({
                               name,
                               object,
                               file,
                               line,
                               language,
                               note: name[0] === '[' ? FRAME_NOTES[name] : undefined
                             }));
    this.stored = stored;
    /** @type {number[]} */
    this.parents = stored.parents;
    this.size = this.parents.length;
    /** @type {Callee[]} */
    this.callees =
        this.parents.map((_, node) => node ? functions[stored.callees[node]] ?? FOLDED : ROOT);
    this.depths = new Int32Array(this.size);
    /** The innermost Python frame at or above each node, or else 0. */
    this.pythonFrames = new Int32Array(this.size);
    /** @type {number[][]} The widest over the whole run is first, so a zoom keeps their order. */
    this.children = this.parents.map(() => []);
    this.self = new Float64Array(this.size);
    this.total = new Float64Array(this.size);
    this.byPart = new Float64Array(this.size * PARTS.length);
    for (let node = 1; node < this.size; node++) {
      const parent = this.parents[node];
      this.depths[node] = this.depths[parent] + 1;
      this.pythonFrames[node] =
          this.callees[node].language === 'python' ? node : this.pythonFrames[parent];
      this.children[parent].push(node);
    }
    this.sum(0, Infinity);
    this.children.forEach(nodes => nodes.sort((a, b) => this.total[b] - this.total[a]));
  }

  /**
   * A Python function's self time includes the native code that it calls.
   * @param {number} fromBin
   * @param {number} toBin
   */
  sum(fromBin, toBin) {
    const {nodes, parts, bins, seconds} = this.stored, stride = PARTS.length;
    [this.self, this.total, this.byPart].forEach(sums => sums.fill(0));
    for (let cell = 0; cell < nodes.length; cell++) {
      const node = nodes[cell], caller = this.pythonFrames[node];
      if (bins[cell] < fromBin || bins[cell] >= toBin) continue;
      this.self[node] += seconds[cell];
      this.total[node] += seconds[cell];
      this.byPart[node * stride + parts[cell]] += seconds[cell];
      if (caller && caller !== node) this.self[caller] += seconds[cell];
    }
    for (let node = this.size - 1; node > 0; node--) {
      const parent = this.parents[node];
      this.total[parent] += this.total[node];
      for (let part = 0; part < stride; part++)
        this.byPart[parent * stride + part] += this.byPart[node * stride + part];
    }
  }

  /** @type {(node: number) => Record<string, number>} The shares of its total time. */
  budget(node) {
    return Object.fromEntries(PARTS.map(
        (part, index) => [part, this.byPart[node * PARTS.length + index] / this.total[node]]));
  }

  /**
   * Lays out a node and all that it calls, a row for each depth. Places are shares of its time.
   * @type {(top: number) => Array<Array<{node: number, left: number, width: number}>>}
   */
  rowsFrom(top) {
    const rows = [];
    for (let row = [{node: top, left: 0, width: 1}]; row.length;) {
      const next = [];
      for (let {node, left} of row) {
        for (const child of this.children[node]) {
          const width = this.total[child] / this.total[top];
          if (width > 0) next.push({node: child, left, width});
          left += width;
        }
      }
      rows.push(row);
      row = next;
    }
    return rows;
  }

  /**
   * `outermost` has the matches that no other match calls, so that their times can be summed.
   * @type {(isMatch: (callee: Callee) => boolean) => {matches: Uint8Array, outermost: number[]}}
   */
  find(isMatch) {
    const matches = new Uint8Array(this.size), isCovered = new Uint8Array(this.size),
          outermost = [];
    const verdicts = new Map([[ROOT, false], [FOLDED, false]]);
    for (let node = 1; node < this.size; node++) {
      const callee = this.callees[node], parent = this.parents[node];
      if (!verdicts.has(callee)) verdicts.set(callee, isMatch(callee));
      matches[node] = Number(verdicts.get(callee));
      isCovered[node] = matches[node] | isCovered[parent];
      if (matches[node] && !isCovered[parent]) outermost.push(node);
    }
    return {matches, outermost};
  }
}
