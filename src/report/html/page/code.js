// Tables of the code that the job ran: functions, MPI calls, commands, and where threads are now.

const HOT_SPOTS = 3, FIRST_FUNCTIONS = 12, FIRST_CALLS = 8, FIRST_STEPS = 20, FIRST_FRAMES = 4;
const LONGEST_FUNCTION = 120, LONGEST_BRIEF_NAME = 44, LONGEST_COMMAND = 160;

/** @type {(row: Json, graph: Promise<FlameGraph|null>) => HTMLElement} */
function functionName(row, graph) {
  const {name} = row, text = shortened(name, LONGEST_FUNCTION);
  if (!data.flame) return html('span', {title: text === name ? null : name}, text);
  const link = button(text, () => graph.then(flame => flame?.showFunction(row)));
  return fill(link, {class: 'link', title: text === name ? null : name}, []);
}

/** @type {(row: Json) => Content} */
const functionPlace = row => html(
    'span', {title: sourcePlace(row) ?? null},
    row.file ? sourcePlace({file: row.file.split('/').pop(), line: row.line}) : row.object);

/** @type {(ranks: Json) => Content} */
const rankRange = ranks => typeof ranks?.max_s === 'number' &&
    html('span',
         {title: `The least in rank ${ranks.min_rank}, and the most in rank ${ranks.max_rank}`},
         estimate(`${ifKnown(ranks.min_s, seconds)} to ${seconds(ranks.max_s)}`));

/** @type {(value: number|null|undefined, format: Format) => Content} */
const ifEstimated = (value, format) => typeof value === 'number' ? estimate(format(value)) : '–';

/**
 * Leaves out the columns that no row has a value for.
 * @type {(rows: Json[], columns: Array<[string, string, (row: Json) => Content]>) => HTMLElement}
 */
function sparseTable(rows, columns) {
  const used = columns.filter(([, , content]) => rows.some(row => (content(row) || '–') !== '–'));
  return table(
      used.map(([heading, kind]) => [heading, kind]),
      rows.map(row => used.map(([, , content]) => content(row))));
}

/** @type {(element: HTMLElement, first: number, noun: string) => Content} Hides the later rows. */
function folding(element, first, noun) {
  const rest = [...element.querySelectorAll('tbody tr')].slice(first);
  const more = button(`Show ${counted(`more ${noun}`)(rest.length)}`, () => {
    rest.forEach(row => row.toggleAttribute('hidden', false));
    more.hidden = true;
  });
  rest.forEach(row => row.toggleAttribute('hidden', true));
  return [element, rest.length > 0 && html('div', {class: 'controls'}, more)];
}

/** @param {Promise<FlameGraph|null>} graph */
function functionsSection(graph) {
  const rows = rowsAt('functions').filter(row => row.name), title = 'Functions';
  if (!rows.length) return section('functions', title, null, unmeasured('functions'));
  const most = greatest(rows.map(row => row.share)) || 1;
  return section(
      'functions', title,
      [
        'Thread time over the whole run, waiting included. Self time is spent in the function itself, and total time includes what it calls.',
        rows.some(row => row.language === 'python') &&
            ' A Python function’s self time includes the native code that it calls.',
        data.flame && ' Click a name to find it in the flame graph.'
      ],
      folding(
          sparseTable(
              rows,
              [
                ['Function', 'text path', row => functionName(row, graph)],
                ['In', 'text', functionPlace],
                ['Self', '', row => ifEstimated(row.self_s, seconds)],
                ['Share', '', row => ifEstimated(row.share, share)],
                ['', 'graph short', row => track(span(0, row.share / most, 'var(--unknown)'))],
                ['Total', '', row => ifEstimated(row.total_s, seconds)],
                ['Self in one rank', '', row => rankRange(row.ranks)],
                ['Vector', '', row => ifEstimated(row.vector_share, share)],
                ['On memory', '', row => ifEstimated(row.memory_s || null, seconds)],
              ]),
          FIRST_FUNCTIONS, 'function'));
}

/** @type {(place: Json) => Content} A function, and after it where it is. */
const placeName = place =>
    [html(
         'code', {title: place.name ?? null},
         shortened(fittedName(place.name ?? '?', LONGEST_BRIEF_NAME), LONGEST_FUNCTION)),
     (place.file || (place.object && !place.name?.startsWith(place.object))) &&
         html('span', {class: 'faint'}, ' (', functionPlace(place), ')')];

/** @type {(place: Json) => boolean} */
const isNamed = place => place?.name && !/\+0x[\da-f]+$/.test(place.name);

/** For the first screen. */
function hotSpotsView() {
  const spots = rowsAt('stacks.hot_spots').filter(spot => spot.share >= 0.005).slice(0, HOT_SPOTS);
  const interpreted = at(run, 'stacks.interpreted_share');
  return spots.length > 0 && [
    html('h3', {}, 'In which code ', html('small', {}, html('a', {href: '#flame'}, 'flame graph'))),
    html(
        'div', {class: 'hot-spots'},
        spots.map(
            spot =>
                [estimate(share(spot.share)),
                 html(
                     'span', {}, placeName(spot),
                     isNamed(spot.caller) && [', mostly from ', placeName(spot.caller)],
                     isNamed(spot.callee) && [', mostly in ', placeName(spot.callee)])])),
    interpreted >= 0.2 &&
        html(
            'p', {}, estimate(share(interpreted)),
            ' of the time is interpreted Python, not compiled code.')
  ];
}

function mpiCallsSection() {
  const calls = rowsAt('mpi.calls'), title = 'MPI calls';
  if (!(at(run, 'mpi.ranks') > 0)) return null;
  if (!calls.length)
    return section(
        'mpi-calls', title, null,
        run.mpi.calls ? absent('No time was seen in MPI.') : unmeasured('mpi.calls'));
  const most = greatest(calls.map(call => call.share)) || 1;
  /** @type {(call: Json) => Content} */
  const callers = call => call.callers?.length > 0 &&
      call.callers.filter((/** @type {Json} */ caller) => caller?.share >= 0.05 * call.share)
          .map(
              (/** @type {Json} */ caller) =>
                  html('div', {}, estimate(share(caller.share)), ' ', placeName(caller)));
  return section(
      'mpi-calls', title,
      'Shares are of the ranks’ time. A call in which some ranks spend much longer than others is waiting for those.',
      folding(
          sparseTable(
              calls,
              [
                ['Call', 'text path', call => call.name],
                ['Time', '', call => ifEstimated(call.time_s, seconds)],
                ['Share', '', call => ifEstimated(call.share, share)],
                [
                  '', 'graph short',
                  call => track(span(0, call.share / most, 'var(--communication)'))
                ],
                ['In one rank', '', call => rankRange(call.ranks)],
                ['Called from', 'text wide', callers],
              ]),
          FIRST_CALLS, 'call'));
}

/** @type {(step: Json) => Content} */
function stepName(step) {
  const words =
      (step.command ?? [step.program]).filter((/** @type {Json} */ word) => word !== null);
  const line = (run.redacted ? words : words.map(shellWord)).join(' ');
  const failure = step.runs > 1 ?
      step.failures > 0 && `${count(step.failures)} failed` :
      step.signal ?? (step.exit_code > 0 && `exit code ${step.exit_code}`);
  const notes =
      [step.runs > 1 && `${count(step.runs)} runs`, step.is_driver && 'without its steps', failure];
  return [
    html('code', {title: line}, shortened(line, LONGEST_COMMAND)),
    notes.some(Boolean) && html('span', {class: 'faint'}, ` (${notes.filter(Boolean).join(', ')})`)
  ];
}

function stepsSection() {
  const steps = rowsAt('commands'), unlisted = run.unlisted_commands, whole = run.wall_s || 1;
  /** @type {(step: Json) => Content} */
  const bar = step => track(span(
      clamp(step.start_s / whole, 0, 1), clamp((step.start_s + step.wall_s) / whole, 0, 1),
      step.failures > 0 ? 'var(--system)' : 'var(--unknown)', step.runs > 1));
  return steps.length > 1 &&
      section(
             'steps', 'Steps',
             [
               'Each command, with the processes that it started. Its bar shows when it ran.',
               steps.some(step => step.runs > 1) &&
                   ' A hatched bar sums the times of many runs of one program.'
             ],
             folding(
                 sparseTable(
                     steps,
                     [
                       ['Command', 'text', stepName],
                       ['Start', '', step => ifKnown(step.start_s, seconds)],
                       ['Wall time', '', step => ifKnown(step.wall_s, seconds)],
                       ['', 'graph', bar],
                       ['CPU time', '', step => ifKnown(step.cpu_s, seconds)],
                       ['Peak memory', '', step => ifKnown(step.peak_bytes, bytes)],
                     ]),
                 FIRST_STEPS, 'step'),
             unlisted?.runs > 0 &&
                 about(`${counted('smaller step')(unlisted.runs)} took ${
                     ifKnown(unlisted.wall_s, seconds)}, and ${
                     ifKnown(unlisted.cpu_s, seconds)} of CPU time.`));
}

/** @type {(numbers: number[]) => string} As in "0-2, 5". */
const rangesText = numbers => numbers
                                  .map((number, index) => {
                                    const follows = numbers[index - 1] === number - 1;
                                    return !follows ? `${index ? ', ' : ''}${number}` :
                                        numbers[index + 1] === number + 1 ? '' :
                                                                            `-${number}`;
                                  })
                                  .join('');

/** @type {(position: Json) => string} */
const positionThreads = ({ranks, tids, program}) => ranks?.length ?
    `${ranks.length > 1 ? 'ranks' : 'rank'} ${shortened(rangesText(ranks), LONGEST_COMMAND)}` :
    tids?.length === 1 ? `${program ?? 'thread'} ${tids[0]}` :
                         `${counted('thread')(tids?.length ?? 0)} of ${program ?? 'the job'}`;

function positionsSection() {
  const positions = rowsAt('stacks.positions'), all = at(run, 'stacks.position_count');
  /** @type {(position: Json) => Content} */
  function frames(position) {
    /** @type {HTMLElement[]} */
    const lines = (position.frames ??
                   []).map((/** @type {Json} */ frame) => html('div', {}, placeName(frame ?? {})));
    const rest = lines.splice(FIRST_FRAMES);
    return [
      lines.length ? lines : 'not known',
      rest.length > 0 &&
          html('details', {}, html('summary', {}, counted('more caller')(rest.length)), rest)
    ];
  }
  return positions.length > 0 && run.exit_code !== 0 &&
      section(
             'positions', 'Where the threads were last seen',
             'The last stack of each thread that had not ended when the profile was saved, innermost call first. Equal stacks share a row.',
             folding(
                 table(
                     [['Threads', 'text name'], ['State'], ['For'], ['Stack', 'text wide']],
                     positions.map(
                         position => [
                             [positionThreads(position), position.is_helper && ' (helper threads)'],
                             position.is_waiting ? 'waiting' : 'running',
                             ifEstimated(position.duration_s, seconds), frames(position)]),
                     positions.map(position => position.is_helper ? 'faint' : '')),
                 FIRST_CALLS, 'stack'),
             all > positions.length &&
                 about(`These are the first ${positions.length} of ${count(all)} stacks.`));
}
