// The table of files. Only the rows in view become elements.

const FIRST_ROWS = 15, MORE_ROWS = 100;

/**
 * @type {Array<[string, string, string, Format?]>} A key, a heading, what it means, and a number's
 *     format.
 */
const FILE_COLUMNS = [
  ['path', 'Path', 'As the job saw it'],
  ['fs_type', 'Type', 'The type of file system'],
  ['time_s', 'Time', 'Thread time in its calls and page faults', seconds],
  ['read_bytes', 'Read', 'Bytes read', bytes],
  ['write_bytes', 'Written', 'Bytes written', bytes],
  ['read_calls', 'Reads', 'Calls that read', count],
  ['write_calls', 'Writes', 'Calls that wrote', count],
  ['opens', 'Opens', 'Successful opens', count],
  ['metadata_calls', 'Metadata', 'Calls that moved no data, such as stat, seek and close', count],
  ['failed_calls', 'Failed', 'Calls that failed', count],
  [
    'program', 'Used by',
    'The program that spent the most time on it, and the function that made its calls'
  ],
];
const FILE_KEYS = [...FILE_COLUMNS.map(([key]) => key), 'function', 'source'];

/** @returns {Promise<Json[][]>} Each row has the values of FILE_KEYS. */
async function unpackFiles() {
  if (!data.files) return rowsAt('files.top').map(row => FILE_KEYS.map(key => row[key] ?? null));
  const places = FILE_KEYS.map(key => data.files.keys.indexOf(key));
  /** @type {Json[][]} */
  const rows = await inflate(data.files.packed);
  return rows.map(row => places.map(place => row[place]));
}

/** @type {(row: Json[], column: number) => HTMLElement} */
function fileCell(row, column) {
  const [key, heading, , format] = FILE_COLUMNS[column], cell = row[column];
  if (key === 'program') {
    const [name, source] = row.slice(FILE_COLUMNS.length);
    return tableCell(heading, 'text', [cell, name && [' ', placeName({name, file: source})]]);
  }
  if (!format)
    return tableCell(
        heading, key === 'path' ? 'text path' : 'faint', cell?.replaceAll('\n', '\\x0a'));
  return tableCell(
      heading,
      cell           ? null :
          cell === 0 ? 'faint zero' :
                       'faint',
      key === 'time_s' && cell !== null ? estimate(format(cell)) : ifKnown(cell, format));
}

/** @type {(rows: Json[][]) => Content} */
function fileTable(rows) {
  const all = data.files?.count ?? at(run, 'files.path_count') ?? rows.length;
  const search = searchField('Search the paths', () => show(FIRST_ROWS)), body = html('tbody', {}),
        status = html('span', {class: 'faint', role: 'status'});
  const more = button('Show more', () => show(shown + MORE_ROWS));
  const headings = FILE_COLUMNS.map(
      ([key, title, meaning], column) => html(
          'th',
          {scope: 'col', title: meaning, class: ['path', 'program'].includes(key) ? 'text' : null},
          button(title, () => sortBy(column))));
  let shown = 0;

  /** @param {number} wanted */
  function show(wanted) {
    const isMatch = searchFor(search.value);
    const matches = isMatch ? rows.filter(row => isMatch([row[0] ?? '', row[1] ?? ''])) : rows;
    shown = Math.min(wanted, matches.length);
    refill(
        body,
        matches.slice(0, shown).map(
            row => html('tr', {}, FILE_COLUMNS.map((_, column) => fileCell(row, column)))));
    refill(
        status, `${count(shown)} of ${counted('path')(matches.length)}`, isMatch && ' that match');
    more.hidden = shown === matches.length;
  }

  /** @param {number} column */
  function sortBy(column) {
    const before = headings[column].getAttribute('aria-sort');
    const falls = before ? before === 'ascending' : Boolean(FILE_COLUMNS[column][3]);
    const known = rows.filter(row => row[column] !== null);
    known.sort(
        (a, b) =>
            (Number(a[column] > b[column]) - Number(a[column] < b[column])) * (falls ? -1 : 1));
    rows = known.concat(rows.filter(row => row[column] === null));
    headings.forEach(heading => heading.removeAttribute('aria-sort'));
    headings[column].setAttribute('aria-sort', falls ? 'descending' : 'ascending');
    show(Math.max(shown, FIRST_ROWS));
  }

  sortBy(FILE_COLUMNS.findIndex(([key]) => key === 'time_s'));
  return [
    html('div', {class: 'controls'}, search, status),
    html(
        'div', {class: 'scroll'},
        html('table', {id: 'file-table'}, html('thead', {}, html('tr', {}, headings)), body)),
    html('div', {class: 'controls'}, more),
    all > rows.length &&
        absent(
            `This page holds the ${count(rows.length)} most expensive of ${count(all)} paths. `,
            prose('`whorl files` lists them all from the profile.')),
    rows.some(row => row[3] === null) &&
        absent(`A dash marks what was not measured: ${reasonFor('io.read_bytes')}.`),
    at(run, 'files.folded.calls') > 0 &&
        absent(
            'There were too many file names to record, so a path that ends in /* stands for the rest of its directory.'),
  ];
}

/** @returns {[HTMLElement, Promise<void>]} The section, and when its table is there. */
function filesSection() {
  if (!data.files && !rowsAt('files.top').length)
    return [
      section(
          'files', 'Files', null,
          at(run, 'files.top') ? absent('The job used no file.') : unmeasured('files.top')),
      Promise.resolve()
    ];
  const element = section(
      'files', 'Files',
      'Every path that the job used or looked for. Bytes and calls are exact; time is summed over threads. Click a heading to sort by that column, and search for words or a glob such as *.tar.');
  return [
    element,
    unpackFiles()
        .then(fileTable, () => absent('This browser is too old to unpack the table.'))
        .then(content => void fill(element, {}, [content]))
  ];
}
