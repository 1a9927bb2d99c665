// A table that can be sorted by any column, and that shows one page of its rows at a time.

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} [kind] The class of its cells. One with `text` ascends at first.
 * @property {(row: Json) => string|number|null} value
 * @property {(row: Json) => Content} show
 */

const collator = new Intl.Collator('en', {numeric: true});

/** @type {(column: Column) => boolean} */
const isText = column => !!column.kind?.includes('text');

/**
 * Unknown values come last in either direction, and ties keep their order.
 * @type {(rows: Json[], column: Column, descends: boolean) => Json[]}
 */
function sortedBy(rows, column, descends) {
  const values = rows.map(column.value);
  // Comparing texts is slow, and most of them are repeated.
  const texts = [...new Set(values)].filter(value => typeof value === 'string').map(String);
  const ranks = new Map(texts.sort(collator.compare).map((text, rank) => [text, rank]));
  const keys = values.map(
      value => value === null ?
          Number.MAX_VALUE :
          (descends ? -1 : 1) * (typeof value === 'string' ? ranks.get(value) ?? 0 : value));
  return [...rows.keys()].sort((a, b) => keys[a] - keys[b]).map(index => rows[index]);
}

/** @type {(columns: Column[], usual: string) => [Column, boolean]} A minus means descending. */
function chosenOrder(columns, usual) {
  const order = chosen('sort'), column = columns.find(({id}) => id === order.replace(/^-/, ''));
  return column ? [column, order[0] === '-'] :
                  [columns.find(({id}) => id === usual) ?? columns[0], true];
}

/** @type {(page: number, pageSize: number, rows: number, tableId: string) => Content} */
function pager(page, pageSize, rows, tableId) {
  const last = Math.ceil(rows / pageSize) - 1;
  /** @type {(text: string, to: number) => HTMLElement} */
  const turn = (text, to) =>
      fill(button(text, () => {
             choose({page: to ? to + 1 : null});
             document.getElementById(tableId)?.scrollIntoView({block: 'nearest'});
           }), {id: `page-${text}`, disabled: to === page || to < 0 || to > last ? '' : null}, []);
  return last > 0 &&
      html('div', {class: 'controls pager'},
           html(
               'span', {class: 'faint'},
               `${count(page * pageSize + 1)} to ${
                   count(Math.min((page + 1) * pageSize, rows))} of ${count(rows)}`),
           turn('First', 0), turn('Previous', page - 1), turn('Next', page + 1),
           turn('Last', last));
}

/**
 * The rows are in that order already.
 * @type {(id: string, columns: Column[], rows: Json[], order: [Column, boolean], pageSize: number)
 *     => Content}
 */
function sortedTable(id, columns, rows, [sorted, descends], pageSize) {
  const page = clamp((parseInt(chosen('page')) || 1) - 1, 0, Math.ceil(rows.length / pageSize) - 1);
  const element = table(
      columns.map(column => [column.title, column.kind ?? 'number']),
      rows.slice(page * pageSize, (page + 1) * pageSize)
          .map(row => columns.map(column => column.show(row))));
  element.id = id;
  element.querySelectorAll('th').forEach((heading, index) => {
    const column = columns[index], willDescend = column === sorted ? !descends : !isText(column);
    const sort = () => choose({sort: (willDescend ? '-' : '') + column.id, page: null});
    refill(heading, fill(button(column.title, sort), {id: `sort-${column.id}`}, []));
    if (column === sorted) heading.setAttribute('aria-sort', descends ? 'descending' : 'ascending');
  });
  return [element, pager(page, pageSize, rows.length, id)];
}
