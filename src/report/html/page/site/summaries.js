// What a user's page and the overview have in common.

/**
 * The measured hours are those of jobs whose idle part is known.
 * @typedef {Record<'jobs'|'core_hours'|'measured_core_hours'|'idle_core_hours'|'gib_hours'|
 *     'idle_gib_hours', number>} Waste
 */

const USUAL_DAYS = 30;

/** @type {(id: string, title: string, explanation: Content) => [HTMLElement, HTMLElement]} */
function sectionWithBody(id, title, explanation) {
  const body = html('div', {});
  return [section(id, title, explanation, body), body];
}

/** @type {(offered: number[]) => number} Of those that leave out a job; 0 stands for all jobs. */
function chosenDays(offered) {
  const days = chosen('days') ? Number(chosen('days')) : USUAL_DAYS;
  return offered.includes(days) ? days : 0;
}

/** @type {(title: string, offered: number[], from: number, to: number) => HTMLElement} */
const periodHeading = (title, offered, from, to) => html(
    'header', {},
    html(
        'div', {}, html('h1', {}, title),
        from < to &&
            about(
                to - from > DAY_S ? `Jobs that started from ${dateOf(from)} to ${dateOf(to - 1)}` :
                                    `Jobs that started on ${dateOf(from)}`,
                ' (UTC)',
                data.conditions?.map(
                    (/** @type {string} */ text) => [' · ', html('code', {}, text)]))),
    offered.length > 0 &&
        choiceButtons(
            'days', 'Period', [...offered.map(days => [`${days}`, `${days} days`]), ['all', 'All']],
            `${chosenDays(offered) || 'all'}`));

/** @type {(part: number, whole: number, colour: string) => HTMLElement} */
const gauge = (part, whole, colour) =>
    html('div', {class: 'gauge'}, part > 0 && span(0, Math.min(part / whole, 1), colour));

/** @type {(waste: Waste, states: Record<string, number>) => HTMLElement} */
function wasteTiles(waste, states) {
  const unmeasured = waste.core_hours - waste.measured_core_hours;
  /** @type {(title: string, idle: number, whole: number, unit: string) => HTMLElement} */
  const idleTile = (title, idle, whole, unit) => whole > 0 ?
      tile(
          title, [share(idle / whole), gauge(idle, whole, 'var(--communication)')],
          `${hours(idle)} of ${hours(whole)} ${unit}`) :
      tile(title, '–', 'Not measured');
  return html(
      'dl', {class: 'tiles headline'},
      tile(
          'Jobs', count(waste.jobs),
          Object.entries(states)
              .filter(([, jobs]) => jobs > 0)
              .map(([state, jobs]) => `${count(jobs)}\u00a0${state}`)
              .join(', ')),
      tile(
          'Core-hours', waste.core_hours > 0 ? hours(waste.core_hours) : '–',
          unmeasured > 0.005 * waste.core_hours ?
              `allocated; the use of ${hours(unmeasured)} is not known` :
              'allocated'),
      idleTile('Idle CPUs', waste.idle_core_hours, waste.measured_core_hours, 'core-hours'),
      idleTile('Unused memory', waste.idle_gib_hours, waste.gib_hours, 'GiB-hours'));
}

/** @type {(idle: number|null, whole: number|null) => Content} */
const idleShare = (idle, whole) => idle !== null && whole &&
    html('span', {class: 'idle-share'}, share(idle / whole),
         gauge(idle, whole, 'var(--communication)'));

/** @type {(text: string|null, most?: number) => Content} A name never takes over its row. */
const clipped = (text, most = 48) => text &&
    html('bdi', {title: [...text].length > most ? visible(text) : null}, shortened(text, most));

/** @type {(rows: Json[], pageOf: (row: Json) => string) => Content} */
function regressionTable(rows, pageOf) {
  /** @type {(row: Json, side: Json) => Content} */
  const example = (row, side) => html(
      'a', {href: pageOf(row) + addressOf({job: side.example}, ''), title: 'A typical job'},
      seconds(side.wall_s));
  return table(
      [
        ['Job name', 'text name'], ['Slower by'], ['Before'], ['After'], ['Since'], ['Jobs'],
        ['Extra core-hours'], ['What else changed', 'text wide']
      ],
      rows.map(
          row => [
              [
                html(
                    'a',
                    {href: pageOf(row) + addressOf({q: row.name, days: 'all', at: 'jobs'}, '')},
                    clipped(row.name)),
                row.folder && html('small', {class: 'faint'}, ' ', clipped(row.user))
              ],
              share(row.slowdown - 1), example(row, row.before), example(row, row.after),
              row.after.started_at?.slice(0, 10), count(row.after.jobs),
              row.extra_core_hours !== null && estimate(hours(row.extra_core_hours)),
              prose(row.change)]));
}

const REGRESSIONS_ABOUT =
    'Completed jobs of one name, program and size whose median time has risen. The period does not apply here.';

/**
 * One item of a ranking.
 * @type {(cost: Content, unit: string, title: Content, ...content: Content[]) => HTMLElement}
 */
const rankedItem = (cost, unit, title, ...content) => html(
    'li', {},
    html(
        'div', {class: 'amount'}, html('span', {class: 'cost'}, cost), ' ',
        html('small', {}, unit)),
    html('div', {}, html('h3', {}, title), content));

/** @type {(items: HTMLElement[], first: number, noun: string) => Content} */
const ranking = (items, first, noun) =>
    [html('ol', {class: 'ranking'}, items.slice(0, first)),
     items.length > first &&
         html(
             'details', {}, html('summary', {}, counted(`more ${noun}`)(items.length - first)),
             html('ol', {class: 'ranking'}, items.slice(first)))];
