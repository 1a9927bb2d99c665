// The flame graph. It shows the period that the timeline is zoomed to.

const FRAME_HEIGHT = 22, LETTER_WIDTH = 7, NARROWEST_FRAME = 2, NARROWEST_LABEL = 24,
      MOST_FRAMES = 4000;
const LEAST_DEPTH = 10, FIRST_DEPTH = 32, NARROW_ROW = 0.05, SHOWN_CALLERS = 3;

/** @type {(callee: {file?: string, line?: number}) => string|undefined} */
const sourcePlace = ({file, line}) => file && line ? `${file}:${line}` : file;

/** @type {(value: number) => string} */
const fineShare = value => value > 0 && value < 0.001 ? '<0.1%' : `${(100 * value).toFixed(1)}%`;

/**
 * @type {(budget: Record<string, number>) => string} A band for each part, as wide as its share.
 */
function partBands(budget) {
  let end = 0;
  return `linear-gradient(90deg,${
      PARTS.filter(part => budget[part] > 0)
          .map(part => `${partColour(part)} 0 ${(end += 100 * budget[part]).toFixed(1)}%`)})`;
}

/**
 * @type {(text: string, letters: number) => string} A C++ name loses its least telling parts first.
 */
function fittedName(text, letters) {
  const fits = (/** @type {string} */ name) => name.length <= letters;
  if (fits(text) || !/^[\w ]+(::|<|\()/.test(text) || text.includes('operator')) return text;
  for (let before = ''; before !== text;)
    [before, text] = [text, text.replace(/<[^<>]*>|\([^()]*\)( const)?/g, '')];
  const scopes = text.split('::');
  while (scopes.length > 1 && !fits(scopes.join('::'))) scopes.shift();
  return scopes.join('::');
}

/** @type {(text: string, whole: string) => boolean} The graph has only the ends of a long text. */
const isAbridged = (text, whole) => text === whole ||
    (text.includes('...') && whole.startsWith(text.split('...')[0]) &&
     whole.endsWith(text.split('...').at(-1) ?? ''));

/** @type {(callee: Callee, letters: number) => Content} Many Python functions share a name. */
const frameLabel = ({name, file, language}, letters) => language === 'python' && file ?
    [name, html('span', {}, ` ${file.match(/[^/]*(\/__init__\.py)?$/)?.[0]}`)] :
    fittedName(name, letters);

class FlameGraph {
  /** @param {FlameTree} tree */
  constructor(tree) {
    this.tree = tree;
    /** The frame that was zoomed into, and the one that the keys move. */
    this.zoomed = this.current = 0;
    this.depth = FIRST_DEPTH;
    this.period = '';
    this.width = 0;
    /** @type {ReturnType<FlameTree['rowsFrom']>} */
    this.rows = [];
    /** @type {ReturnType<FlameTree['find']>|null} */
    this.found = null;
    this.nextMatch = 0;
    this.element = html('div', {
      class: 'flame',
      tabindex: 0,
      role: 'tree',
      'aria-label':
          'Flame graph. Down goes to a callee, Up to the caller, Left and Right along a row. Enter zooms in, Backspace out, 0 shows all, and slash searches.'
    });
    this.field = searchField('Search functions, files and libraries', query => this.search(query));
    this.status = html('span', {class: 'faint matched', role: 'status'});
    this.key = html('div', {});
    this.reset = button('All frames', () => this.zoomInto(0));
    this.deeper = button('Show deeper calls', () => {
      this.depth *= 4;
      this.draw();
    });
    this.listen();
  }

  listen() {
    /** @type {(event: Event) => number} -1 between frames. */
    const nodeAt = event => Number(
        /** @type {Element} */ (event.target).closest('[data-node]')?.getAttribute('data-node') ??
        -1);
    let isTap = false, tapped = -1;
    onPointing(this.element, event => {
      isTap = event.pointerType !== 'mouse';
      if (nodeAt(event) < 0) return hideTip(this.element);
      showTip(this.element, event.clientX, event.clientY, [
        ...this.describe(nodeAt(event)),
        isTap && html('span', {class: 'faint'}, 'Tap again to zoom.')
      ]);
    });
    this.element.addEventListener('click', event => {
      const node = nodeAt(event);
      if (node >= 0 && (!isTap || node === tapped)) this.zoomInto(node);
      tapped = node;
    });
    this.element.addEventListener('blur', () => tapped = -1);
    this.element.addEventListener('keydown', event => this.press(event));
    this.element.addEventListener('focus', () => {
      if (this.element.matches(':focus-visible')) this.moveTo(this.current);
    });
    this.field.addEventListener('keydown', event => {
      if (event.key === 'Enter') this.zoomIntoMatch();
    });
  }

  /** @type {(node: number) => string[]} Its total and its self time. */
  times(node) {
    const {total, self} = this.tree;
    return [total[node], self[node]].map(time => `${seconds(time)}, ${fineShare(time / total[0])}`);
  }

  /** @type {(node: number) => Content[]} */
  describe(node) {
    const callee = this.tree.callees[node], budget = this.tree.budget(node);
    const [totalTime, selfTime] = this.times(node);
    return [
      html('b', {}, callee.name),
      ...[callee.note, callee.object, sourcePlace(callee)].map(
          text => text && html('span', {class: 'faint'}, text)),
      ['Total ', estimate(totalTime)],
      ['Self ', estimate(selfTime), callee.language === 'python' && ', with its native calls'],
      ...partsOf(budget, 0.005)
          .map(
              part =>
                  [swatch(partColour(part), `${partName(part)} `), estimate(share(budget[part]))]),
    ];
  }

  /** @type {(node: number) => string} */
  spoken(node) {
    const callee = this.tree.callees[node], budget = this.tree.budget(node);
    const [totalTime, selfTime] = this.times(node);
    return visible([
      callee.name, `total ${totalTime}`, `self ${selfTime}`,
      ...partsOf(budget, 0.05).map(part => `${share(budget[part])} ${partName(part)}`),
      callee.object, sourcePlace(callee), this.found?.matches[node] && 'matches the search'
    ].filter(Boolean).join('; '));
  }

  /**
   * @type {(place: {node: number, left: number, width: number}, row: number, pixels: number) =>
   *     HTMLElement}
   */
  frame({node, left, width}, row, pixels) {
    const {callees, depths} = this.tree, budget = this.tree.budget(node);
    const [largest] = partsOf(budget, 0.5);
    const kinds = [
      node === this.current && 'current',
      this.found && (this.found.matches[node] ? 'match' : 'other'),
      depths[node] < depths[this.rows[0][0].node] && 'caller'
    ];
    return html(
        'div', {
          id: `frame-${node}`,
          'data-node': node,
          class: kinds.filter(Boolean).join(' '),
          role: 'treeitem',
          'aria-level': depths[node] + 1,
          'aria-label': this.spoken(node),
          style: `top:${row * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;--bands:${
              partBands(budget)};--tint:${largest ? partColour(largest) : 'var(--line)'}`
        },
        width * pixels >= NARROWEST_LABEL &&
            frameLabel(callees[node], width * pixels / LETTER_WIDTH));
  }

  /** @returns {number[]} The root and the nearest callers of the frame at the top. */
  callers() {
    const nodes = [];
    for (let node = this.rows[0][0].node; node && nodes.length < SHOWN_CALLERS;)
      nodes.unshift(node = this.tree.parents[node]);
    return nodes[0] ? [0, ...nodes] : nodes;
  }

  /**
   * Rows of only narrow frames wait for "Show deeper calls", or they would fill the screen.
   * @type {(row: Array<{node: number, width: number}>, frames: number) => boolean}
   */
  needsRow(row, frames) {
    const {depths} = this.tree, depth = depths[row[0].node] - depths[this.rows[0][0].node];
    if (depth >= this.depth) return false;
    if (depths[row[0].node] <= depths[this.current]) return true;
    return frames > 0 &&
        (depth < LEAST_DEPTH || this.depth > FIRST_DEPTH ||
         row.some(({width}) => width >= NARROW_ROW));
  }

  draw() {
    const {tree} = this, pixels = this.element.clientWidth;
    let top = this.zoomed;
    while (top && !tree.total[top]) top = tree.parents[top];
    this.rows = tree.rowsFrom(top);
    const all = [...this.callers().map(node => [{node, left: 0, width: 1}]), ...this.rows];
    if (!all.some(row => row.some(place => place.node === this.current))) this.current = top;
    /** @type {HTMLElement[]} */
    const frames = [];
    let height = 0, hasMore = false;
    for (const row of tree.total[0] ? all : []) {
      const shown =
          row.filter(({node, width}) => width * pixels >= NARROWEST_FRAME || node === this.current);
      if (frames.length >= MOST_FRAMES) break;
      if (!this.needsRow(row, shown.length)) {
        hasMore = shown.length > 0;
        break;
      }
      frames.push(...shown.map(place => this.frame(place, height, pixels)));
      height++;
    }
    refill(this.element, frames);
    fill(
        this.element, {
          style: `height:${height * FRAME_HEIGHT}px`,
          'aria-activedescendant': `frame-${this.current}`
        },
        []);
    this.deeper.hidden = !hasMore;
    this.reset.toggleAttribute('disabled', !this.zoomed);
    refill(
        this.key, !tree.total[0] && absent('No call stack was sampled in this period.'),
        tree.total[0] && top !== this.zoomed &&
            absent(`${tree.callees[this.zoomed].name} has no time in this period.`),
        partLegend(PARTS.filter(part => tree.budget(top)[part] >= 0.005)));
    const matched = total(this.found?.outermost.map(node => tree.total[node]) ?? []);
    refill(
        this.status,
        this.found &&
            (matched ?
                 [
                   estimate(`${fineShare(matched / tree.total[0])}, ${seconds(matched)}`),
                   ' in matches. Enter zooms into each.'
                 ] :
                 'No match in this period.'));
  }

  followTimeline() {
    const period = `${view.from} ${view.to}`, width = this.element.clientWidth;
    if (period === this.period && width === this.width) return;
    if (period !== this.period)
      this.tree.sum(view.from, view.to < bins.length ? view.to : Infinity);
    this.period = period;
    this.width = width;
    this.draw();
  }

  /** @param {number} node */
  zoomInto(node) {
    this.zoomed = this.current = node;
    hideTip(this.element);
    this.draw();
    if (this.element.getBoundingClientRect().top < 0) this.field.scrollIntoView();
  }

  /** @param {string} query */
  search(query) {
    const isMatch = searchFor(query);
    this.highlight(
        isMatch && (({name, object, file}) => isMatch([name, object ?? '', file ?? ''])));
  }

  /** @param {((callee: Callee) => boolean)|null} isMatch */
  highlight(isMatch) {
    this.found = isMatch && this.tree.find(isMatch);
    this.nextMatch = 0;
    this.draw();
  }

  /** @param {Json} row One of the fingerprint's functions. */
  showFunction(row) {
    this.field.value = row.name;
    this.zoomed = 0;
    this.highlight(
        ({name, object, file, line}) => isAbridged(name, row.name) &&
            isAbridged(object ?? '', row.object ?? '') && isAbridged(file ?? '', row.file ?? '') &&
            line === (row.line ?? 0));
    if (!this.element.querySelector('.match')) this.zoomIntoMatch();
    this.field.scrollIntoView();
    this.field.focus();
  }

  /** Each call goes on to the next widest. */
  zoomIntoMatch() {
    const {total} = this.tree;
    const nodes =
        this.found?.outermost.filter(node => total[node]).sort((a, b) => total[b] - total[a]);
    if (nodes?.length) this.zoomInto(nodes[this.nextMatch++ % nodes.length]);
  }

  /** @param {number} node A frame beyond those that are drawn zooms the graph along. */
  moveTo(node) {
    const {depths, parents} = this.tree, top = this.rows[0][0].node;
    if (depths[node] < depths[top]) this.zoomed = node;
    if (depths[node] >= depths[top] + this.depth) this.zoomed = parents[node];
    this.current = node;
    this.draw();
    if (!this.element.querySelector('.current') && this.tree.total[0]) this.zoomInto(node);
    const frame = this.element.querySelector('.current');
    if (!frame) return;
    frame.scrollIntoView({block: 'nearest'});
    const box = frame.getBoundingClientRect();
    showTip(this.element, box.left, box.bottom - 8, this.describe(node));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const {tree, current} = this, top = this.rows[0][0].node;
    const row =
        this.rows[tree.depths[current] - tree.depths[top]]?.map(({node}) => node) ?? [current];
    const callees = tree.children[current].filter(node => tree.total[node]);
    const zoom = (/** @type {number} */ node) => {
      this.zoomed = node;
      return node;
    };
    /** @type {Record<string, () => number|undefined>} Each gives the frame to go to. */
    const actions = {
      ArrowUp: () => tree.parents[current],
      ArrowDown: () => callees.sort((a, b) => tree.total[b] - tree.total[a])[0],
      ArrowLeft: () => row[row.indexOf(current) - 1],
      ArrowRight: () => row[row.indexOf(current) + 1],
      Home: () => row[0],
      End: () => row.at(-1),
      Enter: () => zoom(current),
      Backspace: () => zoom(tree.parents[top]),
      '0': () => zoom(0),
    };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === 'Escape') hideTip(this.element);
    if (event.key === '/') this.field.focus();
    if (event.key === '/' || actions[event.key]) event.preventDefault();
    if (actions[event.key]) this.moveTo(actions[event.key]() ?? current);
  }
}

/** The time budget once more, so that the period can be chosen next to the graph. */
function periodChooser() {
  const [row] = tracks().map(track => ({...track, height: 34}));
  return bins.length > FEWEST_BINS && row && [
    plot(
        'The period of the flame graph',
        width => drawing(
            width, row.height + AXIS_HEIGHT, row.title, drawTrack(row, width, 0),
            timeAxis(width, row.height)),
        () => []),
    zoomControls()
  ];
}

/** @returns {[HTMLElement, Promise<FlameGraph|null>]} The section, and its graph once drawn. */
function flameSection() {
  const title = 'Flame graph';
  if (!data.flame)
    return [
      section(
          'flame', title, null,
          run.functions && !data.lanes ?
              absent(
                  'Not shown: this page was made from a fingerprint, and the flame graph needs the profile.') :
              unmeasured('functions')),
      Promise.resolve(null)
    ];
  const element = section(
      'flame', title,
      'Each function is below its caller, as wide as its thread time, waiting included. The bar under its name divides that time into the parts of the budget, and a part with over half of it tints the frame. Click a frame to zoom into it, or use the arrow keys and Enter. Drag in the strip or the timeline to choose a period.',
      periodChooser());
  /** @param {Json} stored */
  function show(stored) {
    const graph = new FlameGraph(new FlameTree(stored));
    const complete = at(run, 'stacks.complete_share') ?? 1;
    fill(element, {}, [
      html('div', {class: 'controls'}, graph.field, graph.reset, graph.status), graph.element,
      html('div', {class: 'controls'}, graph.deeper), graph.key,
      complete < 0.99 &&
          absent(`${
              share(
                  1 -
                  complete)} of the time has a stack that could not be unwound to its start. It is under [cut].`)
    ]);
    redrawHooks.push(() => graph.followTimeline());
    graph.followTimeline();
    return graph;
  }
  return [
    element,
    inflate(data.flame)
        .then(
            show,
            () => {
              element.append(absent('This browser is too old to unpack the graph.'));
              return null;
            })
  ];
}
