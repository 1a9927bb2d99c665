// Core-hours over time, as stacked bars of used, idle and unknown.

/** @typedef {{start: number, jobs: number, used: number, idle: number, unknown: number}} Use */

const HOUR_S = 3600, DAY_S = 24 * HOUR_S;
/** @type {Array<['idle'|'used'|'unknown', string, string]>} From the bottom up. */
const USES = [
  ['idle', 'var(--communication)', 'idle'],
  ['used', 'var(--compute)', 'used'],
  ['unknown', 'var(--idle)', 'not measured'],
];
const MOST_BARS = 200;

const twoDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 2});

/** @type {Format} Core-hours or GiB-hours. */
const hours = value => value < 1 ? twoDigits.format(value) :
    value < 1e6                  ? count(value) :
                                   compact(value);

/** @type {Format} */
const compact =
    new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3}).format;

/** @type {(unix: number) => string} */
const dateOf = unix => new Date(1000 * unix).toISOString().slice(0, 10);

/** @type {(unix: number) => string} */
const minuteOf = unix => new Date(1000 * unix).toISOString().slice(0, 16).replace('T', ' ');

/** @type {(uses: Use[], from: number, to: number, step: number) => Use[]} */
function binned(uses, from, to, step) {
  const bins = Array.from(
      {length: Math.ceil((to - from) / step)},
      (_, index) => ({start: from + index * step, jobs: 0, used: 0, idle: 0, unknown: 0}));
  for (const use of uses) {
    const bin = bins[Math.floor((use.start - from) / step)];
    if (!bin) continue;
    bin.jobs += use.jobs;
    for (const [part] of USES) bin[part] += use[part];
  }
  return bins;
}

/** @type {(bins: Use[]) => number} */
const tallest = bins => greatest(bins.map(bin => bin.used + bin.idle + bin.unknown));

/** @type {(most: number) => number} A round step of which about four reach `most`. */
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  return power * ([1, 2, 5].find(factor => 4 * factor * power >= most) ?? 10);
}

/** @type {(bins: Use[], step: number, width: number, left: number) => SVGElement} */
function bars(bins, step, width, left) {
  const [height, top, bottom] = [200, 8, 178], pitch = (width - left) / bins.length;
  const most = tallest(bins), tick = roundStep(most);
  const ticks = Math.ceil(most / tick), scale = (bottom - top) / (ticks * tick);
  const labelEvery = Math.ceil(84 / pitch), gap = pitch > 5 ? Math.max(pitch / 6, 1) : 0;
  const grid = Array.from({length: ticks + 1}, (_, index) => {
    const y = bottom - index * tick * scale;
    return [
      svg('path', {d: `M${left},${y}H${width}`, class: 'grid'}),
      label(left - 6, y + 4, 'end', compact(index * tick))
    ];
  });
  const columns = bins.map((bin, index) => {
    const x = left + index * pitch, middle = x + pitch / 2;
    let y = bottom;
    return [
      USES.map(([part, colour]) => {
        y -= bin[part] * scale;
        return bin[part] > 0 &&
            svg('rect',
                {x: x + gap / 2, y, width: pitch - gap, height: bin[part] * scale, fill: colour});
      }),
      index % labelEvery === 0 && middle + 36 < width &&
          label(
              middle, height - 5, 'middle',
              step < DAY_S ? minuteOf(bin.start).slice(5) : dateOf(bin.start))
    ];
  });
  return drawing(width, height, 'Core-hours over time', grid, columns);
}

/** @type {(bin: Use, step: number) => Content[]} */
const describeBin = (bin, step) =>
    [html(
         'b', {},
         step < DAY_S ? `${minuteOf(bin.start)} UTC` :
             step > DAY_S ? `The week from ${dateOf(bin.start)}` :
                            dateOf(bin.start)),
     counted('job')(bin.jobs),
     ...USES.map(
         ([part, colour, name]) =>
             bin[part] > 0 && swatch(colour, `${hours(bin[part])} core-hours ${name}`))];

/**
 * `from` and `to` are midnights. A pointer or the arrow keys show each bar's figures.
 * @type {(uses: Use[], from: number, to: number, width: number) => Content}
 */
function wasteChart(uses, from, to, width) {
  const step = to - from <= 3 * DAY_S ? HOUR_S : to - from <= 120 * DAY_S ? DAY_S : 7 * DAY_S;
  const first = to - step * Math.min(Math.ceil((to - from) / step), MOST_BARS);
  const bins = binned(uses, first, to, step), most = tallest(bins);
  if (!(most > 0 && most < Infinity))
    return absent('No job in this period has a known allocation.');

  const left = Math.max(50, 16 + 8 * compact(roundStep(most)).length);
  const pitch = (width - left) / bins.length;
  const cursor = html('div', {class: 'cursor', style: `width:${pitch}px`});
  const plot = html(
      'div', {
        class: 'plot',
        id: 'waste-chart',
        tabindex: 0,
        role: 'group',
        'aria-label': 'Core-hours over time. The arrow keys read each bar.'
      },
      bars(bins, step, width, left), cursor);
  let current = bins.length;

  /** @param {number} index */
  function inspect(index) {
    const box = plot.getBoundingClientRect();
    current = clamp(index, 0, bins.length - 1);
    cursor.style.left = `${left + current * pitch}px`;
    showTip(
        plot, box.x + left + (current + 0.5) * pitch, box.y + 10, describeBin(bins[current], step));
  }

  onPointing(
      plot,
      event =>
          inspect(Math.floor((event.clientX - plot.getBoundingClientRect().x - left) / pitch)));
  plot.addEventListener('keydown', event => {
    const index =
        {ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: bins.length}[event.key];
    if (index === undefined) return;
    event.preventDefault();
    inspect(index);
  });
  return [
    plot,
    legend(
        USES.filter(([part]) => bins.some(bin => bin[part] > 0))
            .map(([, colour, name]) => swatch(colour, name)),
        html(
            'span', {class: 'faint'},
            `Core-hours, by the ${
                step < DAY_S     ? 'hour' :
                    step > DAY_S ? 'week' :
                                   'day'} in which their jobs started (UTC)`))
  ];
}
