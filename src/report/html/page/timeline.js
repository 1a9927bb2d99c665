// The timeline and the heat map, which share one zoom and one cursor.

const GUTTER = 118, AXIS_HEIGHT = 22, FEWEST_BINS = 3, LEAST_DRAG = 5, LEAST_SWIPE = 16;
const bins = rowsAt('timeline').filter(bin => bin.end_s > bin.start_s);
/** Bins from `from` up to `to` are in view. */
const view = {
  from: 0,
  to: bins.length
};
/** @type {Array<() => void>} */
const redrawHooks = [];

function redraw() {
  redrawHooks.forEach(paint => paint());
}

/** @type {(from: number, length: number) => void} */
function zoomTo(from, length) {
  length = clamp(Math.round(length), Math.min(FEWEST_BINS, bins.length), bins.length);
  view.from = clamp(Math.round(from), 0, bins.length - length);
  view.to = view.from + length;
  redraw();
}

/** @type {(factor: number, centre?: number) => void} */
function zoomBy(factor, centre = (view.from + view.to) / 2) {
  const length = (view.to - view.from) * factor;
  zoomTo(centre - length / 2, length);
}

/** @type {(width: number) => (time: number) => number} */
function timeScale(width) {
  const start = bins[view.from].start_s, end = bins[view.to - 1].end_s;
  return time => GUTTER + (width - GUTTER) * clamp((time - start) / (end - start), 0, 1);
}

/** @type {(time: number, step: number) => string} With enough digits to tell it from the next. */
function timeLabel(time, step) {
  const [unit, size] = step >= 3600 ? ['h', 3600] :
      step >= 60                    ? ['min', 60] :
      run.wall_s < 1                ? ['ms', 0.001] :
                                      ['s', 1];
  return `${(time / size).toFixed(clamp(Math.ceil(-Math.log10(step / size) - 1e-9), 0, 6))} ${
      unit}`;
}

/** @type {(width: number, top: number) => Content} */
function timeAxis(width, top) {
  const start = bins[view.from].start_s, end = bins[view.to - 1].end_s, x = timeScale(width);
  const least = (end - start) * 80 / (width - GUTTER),
        size = least > 1800 ? 3600 :
      least > 30            ? 60 :
                              1;
  const decade = 10 ** Math.floor(Math.log10(Math.max(least / size, size > 1 ? 1 : 0)));
  const step = size * decade * ([1, 2, 5].find(factor => size * decade * factor >= least) ?? 10);
  const ticks = [];
  for (let tick = Math.ceil(start / step), left = 100; tick * step <= end && left--; tick++) {
    const place = x(tick * step);
    ticks.push(
        svg('path', {d: `M${place},${top}v5`, stroke: 'var(--faint)'}),
        label(
            place, top + 17, place > width - 25 ? 'end' : 'middle', timeLabel(tick * step, step)));
  }
  return ticks;
}

/** @type {(index: number) => HTMLElement} */
function binTitle(index) {
  const bin = bins[index], step = Math.min(bins[0].end_s - bins[0].start_s, 59);
  const phase = rowsAt('phases').find(row => row.end_s > (bin.start_s + bin.end_s) / 2);
  return html(
      'b', {}, `${timeLabel(bin.start_s, step)} to ${timeLabel(bin.end_s, step)}`,
      phase && ` · ${partName(phase.name)}`);
}

/**
 * A chart over time that can be zoomed and inspected, by mouse, touch or keys.
 * @param {string} name
 * @param {(width: number) => Content} draw
 * @param {(bin: number, row: number) => Content[]} describe
 * @param {number} rowCount The number of rows that the cursor can select.
 */
function plot(name, draw, describe, rowCount = 1) {
  const cursor = html('div', {class: 'cursor'});
  const element = html('div', {
    class: 'plot',
    tabindex: 0,
    role: 'application',
    'aria-label': `${name}. Arrow keys move, plus and minus zoom, 0 shows all.`
  });
  const pointed = {bin: 0, row: 0};
  /** @type {{bin: number, x: number}|null} */
  let dragStart = null;

  /** @type {(first: number, last: number) => void} */
  function mark(first, last) {
    const x = timeScale(element.clientWidth), left = x(bins[first].start_s);
    Object.assign(cursor.style, {left: `${left}px`, width: `${x(bins[last].end_s) - left}px`});
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    const box = element.getBoundingClientRect(), x = timeScale(box.width);
    for (pointed.bin = view.from;
         pointed.bin < view.to - 1 && x(bins[pointed.bin].end_s) < event.clientX - box.left;)
      pointed.bin++;
    pointed.row = clamp(
        Math.floor(rowCount * (event.clientY - box.top) / (box.height - AXIS_HEIGHT)), 0,
        rowCount - 1);
    mark(
        Math.min(dragStart?.bin ?? pointed.bin, pointed.bin),
        Math.max(dragStart?.bin ?? 0, pointed.bin));
    showTip(
        element, event.clientX, event.clientY,
        [binTitle(pointed.bin), ...describe(pointed.bin, pointed.row)]);
  }

  function leave() {
    dragStart = null;
    hideTip(element);
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const stride = event.shiftKey ? 10 : 1;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => pointed.bin -= stride,
      ArrowRight: () => pointed.bin += stride,
      ArrowUp: () => pointed.row -= stride,
      ArrowDown: () => pointed.row += stride,
      '+': () => zoomBy(0.5, pointed.bin),
      '=': () => zoomBy(0.5, pointed.bin),
      '-': () => zoomBy(2, pointed.bin),
      '0': () => zoomTo(0, bins.length),
    };
    if (event.key === 'Escape') leave();
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey ||
        (rowCount === 1 && /Up|Down/.test(event.key)))
      return;
    event.preventDefault();
    pointed.bin = clamp(pointed.bin, view.from, view.to - 1);
    actions[event.key]();
    pointed.bin = clamp(pointed.bin, 0, bins.length - 1);
    pointed.row = clamp(pointed.row, 0, rowCount - 1);
    const length = view.to - view.from;
    zoomTo(clamp(view.from, pointed.bin + 1 - length, pointed.bin), length);
    mark(pointed.bin, pointed.bin);
    const box = cursor.getBoundingClientRect();
    showTip(
        element, box.right, box.top + box.height * pointed.row / rowCount,
        [binTitle(pointed.bin), ...describe(pointed.bin, pointed.row)]);
  }

  onPointing(element, follow);
  element.addEventListener('pointerdown', event => {
    dragStart = event.button ? null : {bin: pointed.bin, x: event.clientX};
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener('pointerup', event => {
    const start = dragStart;
    dragStart = null;
    const least = event.pointerType === 'mouse' ? LEAST_DRAG : LEAST_SWIPE;
    if (!start || Math.abs(event.clientX - start.x) < least) return;
    zoomTo(Math.min(start.bin, pointed.bin), Math.abs(start.bin - pointed.bin) + 1);
    leave();
  });
  element.addEventListener('dblclick', () => zoomTo(0, bins.length));
  element.addEventListener('keydown', press);
  element.addEventListener('pointercancel', leave);
  redrawHooks.push(() => refill(element, draw(Math.max(element.clientWidth, 2 * GUTTER)), cursor));
  return element;
}

function zoomControls() {
  const range = html('span', {class: 'faint range'});
  const buttons = [
    button('Zoom in', () => zoomBy(0.5)), button('Zoom out', () => zoomBy(2)),
    button('Show all', () => zoomTo(0, bins.length))
  ];
  redrawHooks.push(() => {
    const start = bins[view.from].start_s, end = bins[view.to - 1].end_s,
          step = Math.min((end - start) / 20, 59);
    range.textContent = `${timeLabel(start, step)} to ${timeLabel(end, step)}`;
  });
  return html('div', {class: 'controls'}, buttons, range);
}

/** @typedef {{name: string, colour: string, value: (bin: Json) => number|null}} Series */
/**
 * @typedef {{title: string, height: number, format: Format, series: Series[], least?: number,
 * isShare?: boolean}} Track
 */

/** @type {(key: string) => (bin: Json) => number|null} */
const rateOf = key => bin =>
    typeof bin[key] === 'number' ? bin[key] / (bin.end_s - bin.start_s) : null;

/** @returns {Track[]} Those that have something to show. Their series are stacked. */
function tracks() {
  /** @type {Format} */
  const rate = value => `${bytes(value)}/s`;
  /** @type {Track[]} */
  const all = [
    {
      title: 'Time',
      height: 110,
      format: share,
      isShare: true,
      series: PARTS.map(part => ({
                          name: partName(part),
                          colour: partColour(part),
                          value: bin => at(bin, `budget.${part}`)
                        }))
    },
    {
      title: 'Busy cores',
      least: 1,
      height: 44,
      format: count,
      series: [{name: 'busy cores', colour: 'var(--unknown)', value: bin => bin.cores_busy ?? null}]
    },
    {
      title: 'Memory',
      least: 1 << 20,
      height: 44,
      format: bytes,
      series:
          [{name: 'memory in use', colour: 'var(--memory)', value: bin => bin.memory_bytes ?? null}]
    },
    {
      title: 'Read',
      height: 36,
      format: rate,
      series: [{name: 'read', colour: 'var(--io)', value: rateOf('read_bytes')}]
    },
    {
      title: 'Written',
      height: 36,
      format: rate,
      series: [{name: 'written', colour: 'var(--io)', value: rateOf('write_bytes')}]
    },
    {
      title: 'Sent',
      height: 36,
      format: rate,
      series: [{name: 'sent', colour: 'var(--communication)', value: rateOf('sent_bytes')}]
    },
    {
      title: 'Received',
      height: 36,
      format: rate,
      series: [{name: 'received', colour: 'var(--communication)', value: rateOf('received_bytes')}]
    },
  ];
  /** @type {(series: Series) => number} */
  const amount = series =>
      total(bins.map(bin => (series.value(bin) ?? 0) * (bin.end_s - bin.start_s)));
  // Tracks are scaled to their own peak, so start-up I/O alone would look like real traffic.
  const leastBytes = 1 << 20;
  for (const row of all)
    row.series =
        row.series.filter(series => amount(series) > (row.format === rate ? leastBytes : 0));
  return all.filter(row => row.series.length && (!row.isShare || hasBudget));
}

/** @type {(row: Track, width: number, top: number) => Content} */
function drawTrack(row, width, top) {
  const shown = bins.slice(view.from, view.to), x = timeScale(width), bottom = top + row.height;
  const most = row.isShare ?
      1 :
      greatest([row.least ?? 0, ...shown.map(bin => row.series[0].value(bin) ?? 0)]);
  const floors = shown.map(() => 0);
  const areas = row.series.map(series => {
    const steps = shown.map((bin, index) => {
      const height = row.height * (series.value(bin) ?? 0) / (most || 1),
            base = bottom - floors[index];
      floors[index] += height;
      return height ? `M${x(bin.start_s)},${base}v${- height}H${x(bin.end_s)}V${base}Z` : '';
    });
    return svg('path', {d: steps.join(''), fill: series.colour, 'shape-rendering': 'crispEdges'});
  });
  return [
    svg('rect', {
      x: GUTTER,
      y: top,
      width: width - GUTTER,
      height: row.height,
      fill: 'var(--well)',
      opacity: 0.6
    }),
    areas,
    label(0, top + 13, 'start', row.title, ''),
    label(0, top + 28, 'start', `0 to ${row.format(most)}`),
  ];
}

/** @type {(width: number) => Content} */
function drawPhases(width) {
  const x = timeScale(width);
  return [
    label(0, 15, 'start', 'Phase', ''), rowsAt('phases').map(phase => {
      const left = x(phase.start_s ?? 0), room = x(phase.end_s ?? 0) - left;
      return room > 1 && [
        svg('rect', {
          x: left,
          y: 0.5,
          width: room - 1,
          height: 21,
          rx: 4,
          fill: 'var(--well)',
          stroke: 'var(--line)'
        }),
        room > 7 * partName(phase.name)?.length + 4 &&
            label(left + room / 2, 15, 'middle', partName(phase.name), ''),
      ];
    })
  ];
}

function timelineSection() {
  if (!bins.length) return section('timeline', 'Timeline', null, unmeasured('timeline'));
  const rows = tracks(), hasPhases = rowsAt('phases').length > 0;
  /** @param {number} width */
  function draw(width) {
    let top = hasPhases ? 28 : 0;
    const pictures =
        rows.map(row => drawTrack(row, width, (top += row.height + 8) - row.height - 8));
    return drawing(
        width, top - 8 + AXIS_HEIGHT, 'Timeline', hasPhases && drawPhases(width), pictures,
        timeAxis(width, top - 8));
  }
  /** @param {number} index */
  const describe = index => rows.flatMap(row => row.series.map(series => {
    const value = series.value(bins[index]);
    return value !== null && (!row.isShare || value >= 0.005) && [
      swatch(series.colour, `${series.name} `),
      row.isShare ? estimate(share(value)) : row.format(value)
    ];
  }));
  return section(
      'timeline', 'Timeline',
      `What the job did, in intervals of ${
          seconds(
              bins[0].end_s -
              bins[0]
                  .start_s)}. Drag to zoom, and point, tap or use the arrow keys to read the figures.`,
      zoomControls(), plot('Timeline', draw, describe),
      hasBudget &&
          partLegend(PARTS.filter(part => bins.some(bin => at(bin, `budget.${part}`) > 0.005))));
}

/** @type {(heatRow: Json) => string} */
const heatRowName = heatRow => heatRow.rank >= 0 ?
    `rank ${heatRow.rank}` :
    `${heatRow.program ?? 'others'}${heatRow.tid ? ` ${heatRow.tid}` : ''}`;

/** @type {(heatRow: Json, bin: number) => {part: number, work: number}|null} */
const heatCell = (heatRow, bin) => (heatRow.cells[2 * bin] ?? '.') === '.' ? null : {
  part: heatRow.cells.charCodeAt(2 * bin) - '0'.charCodeAt(0),
  work: (heatRow.cells.charCodeAt(2 * bin + 1) - 'a'.charCodeAt(0)) / LEVELS
};

/** @type {(width: number, showsParts: boolean) => Content} */
function drawHeatMap(width, showsParts) {
  /** @type {Json[]} */
  const heatRows = data.lanes.rows;
  const rowHeight = clamp(Math.floor(420 / heatRows.length), 1, 22),
        height = rowHeight * heatRows.length;
  const style = getComputedStyle(document.documentElement), x = timeScale(width),
        columns = Math.round(width - GUTTER);
  const partColours = PARTS.map(
      part => [1, 3, 5].map(
          start =>
              parseInt(style.getPropertyValue(`--${part}`).trim().slice(start, start + 2), 16)));
  const levelColours = ramp();
  const cells = bitmap(view.to - view.from, heatRows.length, (column, row) => {
    const cell = heatCell(heatRows[row], view.from + column);
    return cell ?
        showsParts ? partColours[cell.part] : levelColours[Math.round(cell.work * LEVELS)] :
        undefined;
  });
  const canvas =
      Object.assign(document.createElement('canvas'), {width: columns, height: heatRows.length});
  const context = canvas.getContext('2d'), binWidth = x(bins[view.from].end_s) - GUTTER;
  if (context) context.imageSmoothingEnabled = false;
  context?.drawImage(cells, 0, 0, binWidth * cells.width, heatRows.length);
  // Percentages keep the canvas aligned with the SVG below it when that is scaled for printing.
  Object.assign(canvas.style, {
    right: 0,
    width: `${100 * columns / width}%`,
    height: `${100 * height / (height + AXIS_HEIGHT)}%`
  });
  const every = 2 ** Math.ceil(Math.log2(Math.max(14 / rowHeight, 1)) + (rowHeight < 4 ? 1 : 0));
  const names = heatRows.map(
      (heatRow, row) => row % every === 0 &&
          label(0, Math.max((row + 0.5) * rowHeight + 4, 10), 'start',
                shortened(heatRowName(heatRow), 17), ''));
  return [drawing(width, height + AXIS_HEIGHT, 'Heat map', names, timeAxis(width, height)), canvas];
}

function heatMapSection() {
  const heatRows = data.lanes?.rows ?? [], kind = data.lanes?.kind ?? 'rank';
  const title = `${kind[0].toUpperCase()}${kind.slice(1)}s over time`;
  if (!data.lanes)
    return section(
        'lanes', title, null,
        absent(
            'Not shown: this page was made from a fingerprint, and the heat map needs the profile.'));
  if (!bins.length || !heatRows.length)
    return section('lanes', title, null, unmeasured('timeline'));
  let showsParts = false;
  const key = html('div', {});
  const modes = ['Share of work', 'Largest part'].map((text, mode) => button(text, () => {
                                                        showsParts = mode === 1;
                                                        redraw();
                                                      }));
  const parts = PARTS.filter(
      (_, part) => heatRows.some((/** @type {Json} */ heatRow) => heatRow.cells.includes(part)));
  redrawHooks.push(() => {
    modes.forEach(
        (mode, index) => mode.setAttribute('aria-pressed', String(showsParts === (index === 1))));
    refill(key, showsParts ? partLegend(parts) : rampLegend('waiting, 0% work', '100% work'));
  });
  /** @type {(bin: number, row: number) => Content[]} */
  const describe = (bin, row) => {
    const cell = heatCell(heatRows[row], bin);
    return [
      heatRowName(heatRows[row]),
      ...cell ?
          [
            [estimate(share(cell.work)), ' work'],
            swatch(partColour(PARTS[cell.part]), `mostly ${partName(PARTS[cell.part])}`)
          ] :
          ['not active']
    ];
  };
  return section(
      'lanes', title,
      [
        `A row for each ${kind}. `,
        data.lanes.is_blurred ?
            'This recording cannot tell spin-waiting from work, so all time on a CPU counts as work.' :
            'Work is time in the program’s own code, in file I/O, on a GPU or in the kernel. A faint row is waiting, often for the strong ones.'
      ],
      html('div', {class: 'controls'}, modes),
      plot(title, width => drawHeatMap(width, showsParts), describe, heatRows.length), key);
}
