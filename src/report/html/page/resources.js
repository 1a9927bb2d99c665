// The metrics of each resource, the libraries, and the caches.

const MOST_LIBRARIES = 10;
const ESTIMATED = true;

/** @type {Format} */
const peakMemory = value => at(run, 'memory.peak_is_lower_bound') ? `${bytes(value)} or more` :
    value < 1 << 20 ? 'under 1 MiB' :
                      bytes(value);

/**
 * A key, its name, its format, what it means, and whether it is an estimate.
 * @typedef {[string, string, Format, string, boolean?]} Metric
 */
/** @type {Record<string, Metric[]>} */
const METRICS = {
  'Processor and memory': [
    [
      'cpu.cores_busy', 'Busy cores',
      value => (value < 100 ? value.toFixed(1) : count(value)) +
          (at(run, 'allocation.cpus') ? ` of ${count(run.allocation.cpus)}` : ' cores'),
      'Mean number of running threads'
    ],
    ['cpu.total_s', 'CPU time', seconds, 'Summed over all threads'],
    ['cpu.user_s', 'User CPU time', seconds, 'In programs and libraries'],
    ['cpu.system_s', 'System CPU time', seconds, 'In the kernel'],
    [
      'cpu.vector_share', 'Vector arithmetic', share, 'Share of compute time in SIMD instructions',
      ESTIMATED
    ],
    [
      'memory.peak_bytes', 'Peak memory', peakMemory,
      'All processes at one moment, without mapped files'
    ],
    [
      'memory.upper_bound_bytes', 'Memory at most', bytes,
      'Upper bound for one node, if no uncertain page was shared'
    ],
  ],
  'MPI': [
    ['mpi.ranks', 'Size', counted('rank'), 'In this recording'],
    ['mpi.time_share', 'Time in MPI', share, 'Messages, and waiting for them', ESTIMATED],
    [
      'mpi.load_balance', 'Load balance', share, 'Mean useful time divided by the maximum',
      ESTIMATED
    ],
    [
      'mpi.communication_efficiency', 'Communication efficiency', share,
      'Maximum useful time divided by run time', ESTIMATED
    ],
    [
      'mpi.parallel_efficiency', 'Parallel efficiency', share, 'The product of those two', ESTIMATED
    ],
  ],
  'Files and sockets': [
    ['io.read_bytes', 'Read', bytes, 'From regular files'],
    ['io.write_bytes', 'Written', bytes, 'To regular files'],
    ['files.count', 'Used', counted('file'), 'Each counted once'],
    ['io.metadata_calls', 'Metadata', counted('call'), 'Such as stat, seek and close'],
    ['io.failed_calls', 'Failed', counted('call'), 'Usually lookups of missing files'],
    ['io.cache_hit_share', 'Cache hits', share, 'Bytes read from the page cache'],
    ['block_io.read_bytes', 'From storage', bytes, 'Page cache misses and read-ahead'],
    ['block_io.write_bytes', 'To storage', bytes, 'Written to a device, or waiting for write-back'],
    ['network.sent_bytes', 'Sent', bytes, 'Through sockets'],
    ['network.received_bytes', 'Received', bytes, 'Through sockets'],
  ],
  'Energy': [
    ['energy.job_estimate_j', 'The job', energy, 'Its share of the node’s, by CPU time', ESTIMATED],
    ['energy.node_package_j', 'The node', energy, 'All its processors, during the run'],
  ],
};

/** @type {(figures: Metric[]) => HTMLElement} Of those that are known. */
const tiles = figures => html(
    'dl', {class: 'tiles'},
    figures.map(
        ([key, name, format, meaning, isEstimate]) => at(run, key) !== null &&
            tile(name, isEstimate ? estimate(format(at(run, key))) : format(at(run, key)),
                 meaning)));

/** @type {(title: string) => Content} */
function metricGroup(title) {
  const known = METRICS[title].filter(([key]) => at(run, key) !== null);
  /** @type {Map<string, string[]>} */
  const missing = new Map();
  for (const [key, name] of METRICS[title])
    if (at(run, key) === null &&
        (key !== 'memory.upper_bound_bytes' || at(run, 'memory.peak_is_lower_bound')))
      missing.set(reasonFor(key), [...missing.get(reasonFor(key)) ?? [], name]);
  if (!known.length && missing.size === 1) return null;
  return [
    html('h3', {}, title),
    tiles(known),
    [...missing].map(
        ([reason, names]) =>
            absent(prose(`${names.join(', ')}: not measured, because ${reason}.`))),
  ];
}

/** @type {(value: number|null|undefined, format: Format) => string} */
const ifKnown = (value, format) => typeof value === 'number' ? format(value) : '–';

function devices() {
  const gpus = rowsAt('gpu.devices'), ports = rowsAt('rdma.ports');
  return [
    gpus.length > 0 &&
        [
          html('h3', {}, 'GPUs'),
          about('A device that was shared also counts other jobs’ work and energy.'),
          table(
              [['Device', 'text'], ['Held for'], ['Busy'], ['Peak memory'], ['Energy']],
              gpus.map(
                  gpu => [
                      [gpu.name, gpu.shared && ' (shared)'], ifKnown(gpu.held_s, seconds),
                      estimate(ifKnown(gpu.busy_share, share)),
                      ifKnown(gpu.peak_memory_bytes, bytes), ifKnown(gpu.energy_j, energy)]))
        ],
    ports.length > 0 &&
        [
          html('h3', {}, 'RDMA'),
          about('These counters cover the whole node, other jobs included.'),
          table(
              [['Port', 'text'], ['Sent'], ['Received']],
              ports.map(
                  port =>
                      [port.port, ifKnown(port.sent_bytes, bytes),
                       ifKnown(port.received_bytes, bytes)]))
        ],
  ];
}

function resourcesSection() {
  const groups = Object.keys(METRICS).map(metricGroup);
  const missing = Object.keys(METRICS).filter((_, index) => !groups[index]);
  return section(
      'figures', 'Resource use', null, groups, devices(),
      missing.length > 0 && html('h3', {}, 'Not measured'),
      missing.map(title => absent(prose(`${title}: ${reasonFor(METRICS[title][0][0])}.`))));
}

function librariesSection() {
  const objects =
      rowsAt('cpu.objects').filter(object => object.share >= 0.005).slice(0, MOST_LIBRARIES);
  if (!objects.length)
    return section('libraries', 'Time per library', null, unmeasured('cpu.objects'));
  const most = greatest(objects.map(object => object.share)),
        rest = 1 - total(objects.map(object => object.share));
  const kinds = [
    ['var(--compute)', 'vector arithmetic'], ['var(--memory)', 'scalar arithmetic'],
    ['var(--unknown)', 'other']
  ];
  return section(
      'libraries', 'Time per library', 'CPU time, by executable or shared library.',
      table([['Code', 'text name'], ['CPU time'], ['Share'], ['', 'graph']], objects.map(object => {
        const amounts = [object.vector_s ?? 0, object.scalar_s ?? 0];
        amounts.push((object.cpu_s ?? 1) - total(amounts));
        return [
          html('span', {class: 'path', title: object.path}, object.path?.split('/').pop()),
          estimate(ifKnown(object.cpu_s, seconds)),
          estimate(share(object.share)),
          stack(
              kinds.map(([colour, name], kind) => [amounts[kind], colour, name]),
              object.share / most, 'thin'),
        ];
      })),
      legend(
          kinds.map(([colour, name]) => swatch(colour, name)),
          rest >= 0.005 && html('span', {class: 'faint'}, `${share(rest)} is in other code`)));
}

function cachesSection() {
  const title = 'Working set and caches', workingSet = at(run, 'memory.working_set_bytes');
  if (!(workingSet > 0))
    return section('caches', title, null, unmeasured('memory.working_set_bytes'));
  const caches =
      rowsAt('machine.caches').filter(cache => cache.bytes > 0).sort((a, b) => a.bytes - b.bytes);
  const isBound = at(run, 'memory.working_set_is_lower_bound'), peak = at(run, 'memory.peak_bytes');
  const phases = rowsAt('phases').filter(
      phase => phase.working_set_bytes > 0 && phase.end_s - phase.start_s >= 0.1 * run.wall_s);
  /** @type {Array<[string, number, boolean]>} */
  const rows = [['Working set', workingSet, true]];
  for (const phase of phases.length > 1 ? phases.slice(0, 4) : [])
    rows.push([`… in ${partName(phase.name)}`, phase.working_set_bytes, true]);
  if (peak >= 1 << 20) rows.push(['Peak memory', peak, false]);
  const [width, left, top] = [500, 100, 38], bottom = top + 28 * rows.length + 4;
  const highest =
            Math.log2(greatest([...rows.map(row => row[1]), ...caches.map(cache => cache.bytes)])) +
      1,
        lowest = Math.min(12, highest - 4);
  /** @type {(size: number) => number} */
  const x = size =>
      left + (width - left - 70) * Math.max((Math.log2(size) - lowest) / (highest - lowest), 0.01);
  const fittingCache = caches.find(cache => cache.bytes >= workingSet);
  const fit = !caches.length ? 'The sizes of the caches are not known.' :
      !fittingCache          ? 'It is larger than every cache, so the speed of memory matters.' :
      isBound ? 'Too few sampled pages were reused to show that it fits in a cache.' :
                `It fits the level ${fittingCache.level} cache${
                    fittingCache === caches[caches.length - 1] && at(run, 'mpi.ranks') > 1 ?
                        ', unless too many ranks share that cache' :
                        ''}.`;
  return section(
      'caches', title,
      'The data that one process reuses, on a logarithmic scale. Do not size a memory request by it.',
      drawing(
          width, bottom, `Working set of ${bytes(workingSet)}. ${fit}`,
          caches.map(
              cache =>
                  [svg('rect', {
                     x: left,
                     y: top - 4,
                     width: x(cache.bytes) - left,
                     height: bottom - top + 4,
                     fill: 'var(--unknown)',
                     opacity: 0.1
                   }),
                   svg('path',
                       {d: `M${x(cache.bytes)},${top - 6}V${bottom}`, stroke: 'var(--faint)'}),
                   label(x(cache.bytes), 12, 'middle', `L${cache.level}`, ''),
                   label(x(cache.bytes), 26, 'middle', bytes(cache.bytes)),
  ]),
          rows.map(
              ([name, size, isEstimate], row) =>
                  [label(0, top + 28 * row + 18, 'start', shortened(name, 16), ''),
                   svg('rect', {
                     x: left,
                     y: top + 28 * row + 6,
                     width: x(size) - left,
                     height: 16,
                     rx: 3,
                     fill: isEstimate ? 'var(--memory)' : 'var(--unknown)'
                   }),
                   label(
                       x(size) + 5, top + 28 * row + 18, 'start',
                       `${
                           !isEstimate         ? '' :
                               isBound && !row ? 'over ' :
                                                 '≈ '}${bytes(size)}`,
                       isEstimate ? 'estimate halo' : 'halo'),
  ])),
      html('p', {style: 'margin-top:8px'}, fit, fittingCache && run.budget?.memory >= 0.05 && [' Yet ', estimate(share(run.budget.memory)), ' of the time went to other data that does not fit in cache.']));
}
