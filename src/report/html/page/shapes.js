// Small charts that both pages use.

/**
 * Axes of the signature, each with its name and colour. Every glyph has the same, in this order.
 */
const PETALS = [
  ['computing', 'compute', 'compute'],
  ['vector', 'vectors', 'compute'],
  ['memory', 'memory', 'memory'],
  ['footprint', 'size', 'memory'],
  ['cores', 'cores', 'cpu_wait'],
  ['communication', 'messages', 'communication'],
  ['synchronization', 'locks', 'synchronization'],
  ['io', 'files', 'io'],
  ['metadata', 'metadata', 'io'],
  ['system', 'kernel', 'system'],
  ['gpu', 'GPU', 'gpu'],
  ['idle', 'idle', 'unknown'],
];

/**
 * @type {(signature: Json, outline?: Json) => SVGElement} `outline` is another, drawn as a line.
 */
function glyph(signature, outline) {
  const [middleX, middleY, hub, outerRadius] = [145, 105, 7, 80],
                                turn = 2 * Math.PI / PETALS.length;
  /** @type {(petal: number, radius: number) => number[]} */
  const point = (petal, radius) =>
      [middleX + radius * Math.sin(petal * turn), middleY - radius * Math.cos(petal * turn)];
  /** @type {(petal: number, value: number) => string} */
  const wedge = (petal, value) => {
    const radius = hub + (outerRadius - hub) * value;
    return `M${point(petal - 0.46, hub)}L${point(petal - 0.46, radius)}A${radius},${radius} 0 0 1 ${
        point(petal + 0.46, radius)}L${point(petal + 0.46, hub)}Z`;
  };
  const descriptions =
      PETALS.map(([axis, name]) => `${name} ${signature[axis]?.toFixed(2) ?? 'not measured'}`);
  const petals = PETALS.map(([axis, name, part], petal) => {
    const [x, y] = point(petal, outerRadius + 7), value = signature[axis];
    const anchor = Math.abs(x - middleX) < 1 ? 'middle' : x > middleX ? 'start' : 'end';
    return svg(
        'g', {}, svg('title', {}, descriptions[petal]),
        svg('path',
            value === null ? {d: wedge(petal, 1), class: 'grid', 'stroke-dasharray': '3 3'} :
                             {d: wedge(petal, 1), fill: 'var(--well)'}),
        value > 0 && svg('path', {d: wedge(petal, value), fill: partColour(part), stroke: '#0003'}),
        outline?.[axis] > 0.02 && svg('path', {
          d: wedge(petal, outline[axis]),
          fill: 'none',
          stroke: 'var(--ink)',
          'stroke-width': 1.2
        }),
        label(
            x, y + 4 + 5 * (y - middleY) / outerRadius, anchor,
            value === null ? `${name}?` : name));
  });
  return fill(
      drawing(290, 210, `Fingerprint, from 0 to 1: ${descriptions.join(', ')}`, petals),
      {class: 'glyph'}, []);
}

/**
 * Each piece is an amount, a colour and a name. The whole has that share of the width.
 * @type {(pieces: Array<[number, string, string]>, width: number, kind?: string) => HTMLElement}
 */
function stack(pieces, width, kind = '') {
  const whole = total(pieces.map(([amount]) => amount));
  return html(
      'div', {class: `stack ${kind}`, style: `width:${clamp(100 * width, 0.5, 100)}%`},
      pieces.filter(([amount]) => amount > 0.002 * whole)
          .map(
              ([amount, colour, title]) => html(
                  'div', {style: `flex:${1000 * amount / whole};background:${colour}`, title})));
}

/** @type {(amounts: Json, format: Format, width: number) => HTMLElement} */
const partStack = (amounts, format, width) => stack(
    PARTS.map(
        part =>
            [amounts[part] ?? 0, partColour(part),
             `${partName(part)}: ${format(amounts[part] ?? 0)}`]),
    width);

/** @type {(from: number, to: number, colour: string, isHatched?: boolean) => HTMLElement} */
const span = (from, to, colour, isHatched = false) => html('div', {
  class: isHatched ? 'hatched' : null,
  style: `left:${100 * from}%;width:${100 * (to - from)}%;${isHatched ? 'color' : 'background'}:${
      colour}`,
});

/** @type {(...spans: Content[]) => HTMLElement} */
const track = (...spans) => html('div', {class: 'track'}, spans);

const LEVELS = 20;

/**
 * @returns {number[][]} A colour for each level. Contrast rises with it, so it works in grey too.
 */
function ramp() {
  const stops = getComputedStyle(document.documentElement).colorScheme === 'dark' ?
      [[48, 58, 104], [50, 150, 170], [235, 245, 190]] :
      [[253, 240, 190], [110, 190, 200], [20, 70, 140]];
  return Array.from({length: LEVELS + 1}, (_, level) => {
    const place = 2 * level / LEVELS, low = Math.min(Math.floor(place), 1);
    return stops[low].map(
        (from, channel) => from + (stops[low + 1][channel] - from) * (place - low));
  });
}

/** @type {(low: string, high: string) => HTMLElement} */
const rampLegend = (low, high) => legend(
    html('span', {}, low), html('span', {
      class: 'ramp',
      style: `background:linear-gradient(90deg,${ramp().map(colour => `rgb(${colour})`)})`
    }),
    html('span', {}, high));

/**
 * A pixel for each cell. A cell without a colour stays clear.
 * @type {(columns: number, rows: number, colourAt: (column: number, row: number) =>
 *     number[]|undefined) => HTMLCanvasElement}
 */
function bitmap(columns, rows, colourAt) {
  const canvas = Object.assign(document.createElement('canvas'), {width: columns, height: rows});
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < columns * rows; cell++) {
    const colour = colourAt(cell % columns, Math.floor(cell / columns));
    if (!colour) continue;
    image.data.set(colour, 4 * cell);
    image.data[4 * cell + 3] = 255;
  }
  canvas.getContext('2d')?.putImageData(image, 0, 0);
  return canvas;
}
