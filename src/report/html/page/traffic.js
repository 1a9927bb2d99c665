// The nodes, the communication matrix, and the pipeline of files.

const MOST_PAIRS = 10, MOST_CELLS = 256;
/** @type {Record<string, string>} */
const TRANSPORTS = {
  tcp: 'TCP',
  udp: 'UDP',
  unix: 'Unix socket',
  cross_memory: 'cross-memory attach'
};

/** @type {(pairs: Json[]) => Content} */
function rankMatrix(pairs) {
  const ranks =
      [...new Set(pairs.flatMap(pair => [pair.from.rank, pair.to.rank]))].sort((a, b) => a - b);
  const step = Math.ceil(ranks.length / MOST_CELLS), size = Math.ceil(ranks.length / step);
  if (ranks.length < 3) return null;
  const sums = new Float64Array(size * size);
  for (const pair of pairs)
    sums[Math.floor(ranks.indexOf(pair.from.rank) / step) * size + Math.floor(ranks.indexOf(pair.to.rank) / step)] +=
        pair.bytes;
  const most = greatest([...sums]), range = `ranks ${ranks[0]} to ${ranks[ranks.length - 1]}`;
  const canvas = Object.assign(document.createElement('canvas'), {width: size, height: size}),
        key = html('div', {});
  redrawHooks.push(() => {
    const colours = ramp();
    canvas.getContext('2d')?.drawImage(
        bitmap(
            size, size,
            (to, from) => sums[from * size + to] ?
                colours[Math.round(LEVELS * sums[from * size + to] / most)] :
                undefined),
        0, 0);
    refill(key, rampLegend('0 B', bytes(most)));
  });
  /** @type {(cell: number) => string} */
  const name = cell => `rank ${ranks[cell * step]}${step > 1 ? ` and the next ${step - 1}` : ''}`;
  onPointing(canvas, event => {
    const [to, from] = [event.offsetX, event.offsetY].map(
        offset => clamp(Math.floor(size * offset / canvas.clientWidth), 0, size - 1));
    showTip(
        canvas, event.clientX, event.clientY,
        [html('b', {}, `${name(from)} to ${name(to)}`), bytes(sums[from * size + to])]);
  });
  return html(
      'figure', {},
      fill(canvas, {class: 'matrix', role: 'img', 'aria-label': `Bytes between ${range}`}, []),
      about(`Each row is a sender and each column a receiver, for ${range}.`), key);
}

/** @type {(endpoint: Json) => Content} */
const endpointName = endpoint =>
    [endpoint?.name, endpoint?.is_outside && html('span', {class: 'faint'}, ' (outside)')];

const MOST_NODES = 16;

function nodesSection() {
  const nodes = [...rowsAt('per_node')].sort((a, b) => b.cpu_s - a.cpu_s);
  const shown = nodes.length > MOST_NODES ?
      [...nodes.slice(0, MOST_NODES / 2), ...nodes.slice(-MOST_NODES / 2)] :
      nodes;
  const shared = at(run, 'files.shared_count');
  return nodes.length > 1 &&
      section(
             'nodes', 'Nodes',
             nodes.length > MOST_NODES ?
                 `The nodes with the most and the least CPU time, out of ${count(nodes.length)}.` :
                 'Sorted by CPU time.',
             table(
                 [
                   ['Node', 'text'], ['Tasks', 'text'], ['Bound by', 'text'], ['CPU time'],
                   ['Peak memory'], ['Read'], ['Written'], ['To other nodes'], ['From other nodes']
                 ],
                 shown.map(
                     node =>
                         [node.name, node.task_ids, node.bound && partName(node.bound),
                          ifKnown(node.cpu_s, seconds),
                          ...[node.peak_bytes, node.read_bytes, node.write_bytes,
                              node.to_nodes_bytes, node.from_nodes_bytes]
                              .map(amount => ifKnown(amount, bytes))])),
             shared > 0 && about(`Several nodes used ${counted('file')(shared)}.`));
}

function linksSection() {
  const title = 'Communication', pairs = rowsAt('links.top'), shown = pairs.slice(0, MOST_PAIRS);
  const unplaced = at(run, 'links.unplaced_bytes'), all = at(run, 'links.count') ?? pairs.length;
  if (!at(run, 'links.top')) return section('links', title, null, unmeasured('links.top'));
  return section(
      'links', title,
      'Bytes sent through sockets or copied by cross-memory attach. whorl does not see pipes, RDMA or shared memory, which carries MPI’s small messages within a node.',
      !pairs.length ?
          absent('There was no such traffic.') :
          html(
              'div', {class: 'traffic'},
              rankMatrix(pairs.filter(
                  pair => Number.isInteger(pair.from?.rank) && Number.isInteger(pair.to?.rank))),
              table(
                  [
                    ['From', 'text'], ['To', 'text'], ['Transport', 'text'], ['Bytes'],
                    ['', 'graph']
                  ],
                  shown.map(
                      pair =>
                          [endpointName(pair.from), endpointName(pair.to),
                           TRANSPORTS[pair.transport] ?? pair.transport, ifKnown(pair.bytes, bytes),
                           track(span(0, pair.bytes / pairs[0].bytes, 'var(--communication)'))]))),
      all > shown.length &&
          about(
              `The table has the ${shown.length} busiest of ${count(all)} pairs.`,
              all > pairs.length && ` The page has data for ${count(pairs.length)}.`),
      unplaced > 0 &&
          absent(`${bytes(unplaced)} more went over connections that whorl could not follow.`));
}

/**
 * A program is drawn to the right of those that it reads from, except within a cycle.
 * @type {(edges: Json[]) => Map<string, number>}
 */
function pipelineColumns(edges) {
  /** @type {Map<string, number>} */
  const columns = new Map();
  const open = new Set();
  /** @type {(name: string) => number} */
  function columnOf(name) {
    if (!columns.has(name)) {
      open.add(name);
      columns.set(
          name,
          greatest(edges.filter(edge => edge.reader === name && !open.has(edge.writer))
                       .map(edge => columnOf(edge.writer) + 1)));
      open.delete(name);
    }
    return columns.get(name) ?? 0;
  }
  // From the last reader back, so that a cycle is cut before its first writer.
  for (const edge of [...edges].reverse()) [edge.reader, edge.writer].forEach(columnOf);
  return columns;
}

/** @type {(edges: Json[]) => SVGElement} */
function pipelineGraph(edges) {
  const columns = pipelineColumns(edges), count = greatest([...columns.values()]) + 1;
  const boxWidth = 112, boxHeight = 30, pitch = clamp((1040 - boxWidth) / (count - 1), 185, 260),
        rowPitch = 58;
  const filled = Array(count).fill(0),
        most = greatest(edges.map(edge => edge.read_bytes ?? 0)) || 1;
  /** @type {(edge: Json) => number} */
  const distance = edge => (columns.get(edge.reader) ?? 0) - (columns.get(edge.writer) ?? 0);
  /** @type {(edge: Json) => number} */
  const rise = edge => 22 + 14 * Math.min(Math.abs(distance(edge)), 5);
  const top = 6 + greatest(edges.map(edge => distance(edge) === 1 ? 0 : 0.75 * rise(edge) + 16));
  /** @type {Map<string, number[]>} */
  const places = new Map();
  for (const name of new Set(edges.flatMap(edge => [edge.writer, edge.reader]))) {
    const column = columns.get(name) ?? 0;
    places.set(name, [1 + column * pitch, top + rowPitch * filled[column]++]);
  }
  const arrows = edges.map(edge => {
    const [fromX, fromY] = places.get(edge.writer) ?? [],
                  [toX, toY] = places.get(edge.reader) ?? [];
    const isNext = distance(edge) === 1, peak = Math.min(fromY, toY) - rise(edge);
    const [x1, y1, x2, y2] = isNext ?
        [fromX + boxWidth, fromY + boxHeight / 2, toX - 8, toY + boxHeight / 2] :
        [fromX + 0.75 * boxWidth, fromY, toX + 0.25 * boxWidth, toY - 8];
    const middle = (x1 + x2) / 2;
    return {
      line: svg('path', {
        d: `M${x1},${y1}C${isNext ? [middle, y1, middle, y2] : [x1, peak, x2, peak]} ${x2},${y2}`,
        fill: 'none',
        stroke: 'var(--io)',
        'stroke-width': 1.5 + 5 * Math.sqrt((edge.read_bytes ?? 0) / most),
        'marker-end': 'url(#arrow)',
      }),
      text: label(
          middle, (isNext ? (y1 + y2) / 2 : (y1 + y2) / 8 + 0.75 * peak) - 7, 'middle',
          ifKnown(edge.read_bytes, bytes), 'halo'),
    };
  });
  return drawing(
      (count - 1) * pitch + boxWidth + 2, top + rowPitch * (greatest(filled) - 1) + boxHeight + 4,
      'The pipeline, as in the table below',
      svg('marker', {
        id: 'arrow',
        markerUnits: 'userSpaceOnUse',
        markerWidth: 10,
        markerHeight: 14,
        refX: 2,
        refY: 7,
        orient: 'auto'
      },
          svg('path', {d: 'M0,0L10,7L0,14Z', fill: 'var(--io)'})),
      arrows.map(arrow => arrow.line),
      [...places].map(
          ([name, [x, y]]) =>
              svg('g', {class: 'step'}, svg('title', {}, name), svg('rect', {
                    x,
                    y,
                    width: boxWidth,
                    height: boxHeight,
                    rx: 6,
                    fill: 'var(--well)',
                    stroke: 'var(--faint)'
                  }),
                  label(x + boxWidth / 2, y + 19, 'middle', shortened(name, 15), ''))),
      arrows.map(arrow => arrow.text));
}

function pipelineSection() {
  const edges = rowsAt('files.pipeline').filter(edge => edge.writer && edge.reader),
        all = at(run, 'files.edge_count');
  if (!at(run, 'files.pipeline'))
    return section('pipeline', 'Pipeline', null, unmeasured('files.pipeline'));
  if (!edges.length)
    return section(
        'pipeline', 'Pipeline', null, absent('No process read a file that another wrote.'));
  const graph = pipelineGraph(edges);
  return section(
      'pipeline', 'Pipeline',
      [
        'An arrow runs from a program that wrote files to one that read them, with the bytes read.',
        all > edges.length && ` These are the ${edges.length} largest of ${count(all)}.`
      ],
      html(
          'div', {class: 'scroll', tabindex: 0},
          fill(graph, {style: `min-width:${0.8 * Number(graph.getAttribute('width'))}px`}, [])),
      html(
          'details', {}, html('summary', {}, 'The files between them'),
          table(
              [
                ['Writer', 'text'], ['Reader', 'text'], ['Files'], ['Written'], ['Read'],
                ['Examples', 'text path']
              ],
              edges.map(
                  edge =>
                      [edge.writer, edge.reader, ifKnown(edge.files, count),
                       ifKnown(edge.write_bytes, bytes), ifKnown(edge.read_bytes, bytes),
                       edge.paths?.join(', ')]))));
}
