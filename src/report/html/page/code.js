// Tables of the code that the job ran: functions, MPI calls, commands, and where threads are now.

const FIRST_FUNCTIONS = 12, LONGEST_FUNCTION = 120;

/** @type {(name: string, graph: Promise<FlameGraph|null>) => HTMLElement} */
function functionName(name, graph) {
  const text = shortened(name, LONGEST_FUNCTION);
  if (!data.flame) return html('span', {title: text === name ? null : name}, text);
  const link = button(text, () => graph.then(flame => flame?.showFunction(name)));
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
                ['Function', 'text path', row => functionName(row.name, graph)],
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
