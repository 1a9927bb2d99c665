// Where the job should run, and what it should ask for.

/** @type {(row: Json) => string} */
function changeText(row) {
  const part = row.parts?.[row.changed_most];
  return part ? `${partName(row.changed_most)}, ${seconds(part.from_s)} to ${seconds(part.to_s)}` :
                '–';
}

function predictionsSection() {
  if (!data.placement) return null;
  /** @type {Json[]} */
  const ranking = data.placement.ranking;
  const longest = greatest([run.wall_s, ...ranking.map(row => row.high_s)]) || 1;
  /** @type {Array<[string, string, Format]>} */
  const extras = [['cost', 'Cost', threeDigits], ['energy_j', 'Energy', energy]];
  const known = extras.filter(([key]) => ranking.some(row => row[key] !== null));
  const notes =
      new Set(ranking.flatMap(row => row.notes.map((/** @type {Json} */ note) => note.text)));
  return section(
      'predictions', 'On other machines',
      [
        `The fastest machine is first. The hatched range is the 90% prediction interval; the thin line is this run’s ${
            seconds(run.wall_s)}.`,
        known.some(([key]) => key === 'cost') && ' Cost is in the currency of the targets’ prices.'
      ],
      ranking.length > 0 &&
          table(
              [
                ['Machine', 'text'], ['Time'], ['90% interval'], ['', 'graph'],
                ...known.map(([, title]) => [title]), ['Changes most', 'text']
              ],
              ranking.map(
                  row =>
                      [html('b', {}, row.target),
                       [row.is_lower_bound && 'over ', estimate(seconds(row.wall_s))],
                       estimate(`${seconds(row.low_s)} to ${seconds(row.high_s)}`),
                       track(
                           span(row.low_s / longest, row.high_s / longest, 'var(--memory)', true),
                           span(run.wall_s / longest, run.wall_s / longest, 'var(--faint)'),
                           span(
                               row.wall_s / longest - 0.01, row.wall_s / longest + 0.01,
                               'var(--compute)')),
                       ...known.map(
                           ([key, , format]) =>
                               row[key] === null ? '–' : estimate(format(row[key]))),
                       changeText(row),
  ])),
      data.placement.ruled_out.map(
          (/** @type {Json} */ row) =>
              absent('Not ', html('b', {}, row.target), `: ${row.ruled_out}.`)),
      [...notes].map(text => absent(prose(text))));
}

/** @param {number} seen What the request must hold. It is not the peak that the page began with. */
function memoryExplanation(seen) {
  const {peak_bytes: peak, node_peak_bytes: nodePeak, mapped_file_bytes: mapped} = run.memory ?? {};
  if (typeof peak !== 'number' || seen === null || bytes(seen) === bytes(peak)) return null;
  const own = nodePeak ?? peak, rest = seen - own - (mapped ?? 0);
  const terms = [
    `${bytes(own)} that the processes held${own < peak ? ' on the fullest node' : ''}`,
    mapped > 0 && `${bytes(mapped)} of libraries and other mapped files`,
    rest > 0 &&
        `${bytes(rest)} of ${
            run.memory.upper_bound_bytes > 0 ? 'pages that may be shared, ' :
                                               ''}tmpfs files and kernel memory`,
  ].filter(Boolean);
  return about(
      `A request must hold ${bytes(seen)}, although the job’s peak memory was ${peakMemory(peak)}`,
      rest < -0.01 * seen ?
          '. It is for one node, and includes mapped files.' :
          `. It is the sum of ${new Intl.ListFormat('en').format(terms.map(String))}.`,
      ' The recommendation adds a margin', run.mode && ' and room for whorl’s recorder', '.');
}

function sizeSection() {
  if (!data.size)
    return section(
        'size', 'What to request', 'The job fits none of the targets, so there is no request.');
  const {seen, request, advice, notes, target, lower_bounds: bounds} = data.size;
  const boundedKey =
      notes.some((/** @type {Json} */ note) => note.id === 'peak-bounded') && 'memory_bytes';
  /** @type {(key: string) => string} */
  const qualifier = key => key === 'cpus' && !run.request?.cpus ? ' allowed' : '';
  /** @type {Array<[string, string, string, Format]>} */
  const resources = [
    ['CPUs', 'cpus', 'cpus', counted('CPU')],
    ['Memory per node', 'memory_bytes', 'memory_bytes', bytes],
    ['Time', 'time_limit_s', 'wall_s', seconds]
  ];
  return section(
      'size', target ? `What to request on ${target}` : 'What to request',
      target ?
          `Based on this run and the upper end of its predicted time there, ${
              seconds(data.placement.ranking[0].high_s)}, with a margin.` :
          prose(
              'Based on this one run, with a margin. Give `whorl size` more runs for a tighter request.'),
      html(
          'div', {class: 'pair'},
          table(
              [['', 'text'], ['Requested'], ['Peak use'], ['Recommended']],
              resources.map(
                  ([title, key, seenKey, format]) =>
                      [title,
                       request[key] === null ? 'not known' : format(request[key]) + qualifier(key),
                       ifKnown(
                           seen[seenKey],
                           value => (key === boundedKey ? 'up to ' : '') + format(value)),
                       advice[key] === null ? '–' :
                                              html(
                                                  'b', {}, estimate(format(advice[key])),
                                                  bounds.includes(key) && ' or more')])),
          data.request && html('pre', {}, data.request)),
      memoryExplanation(seen.memory_bytes),
      notes.map((/** @type {Json} */ note) => absent(prose(note.text))));
}
