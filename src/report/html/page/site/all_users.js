// The administrator's overview of all users' jobs.

/** @type {Json} */
let totals = null;

const GROUPINGS = [['user', 'User'], ['account', 'Account'], ['program', 'Application']];
const GROUPS_ON_PAGE = 15;

const summary = html('section', {id: 'summary'});
const [chartSection, chartBody] = sectionWithBody('over-time', 'Waste over time', null);
const [findingsSection, findingsBody] = sectionWithBody(
    'findings', 'The findings that cost most',
    'A finding costs the time that fixing it would save, on all of the job\'s CPUs; a hang or an OOM kill costs the whole job. Costs can overlap, so do not add them up.');
const [loadSection, loadBody] = sectionWithBody(
    'file-systems', 'Load on file systems',
    'Shared file systems come first. Time is what the jobs\' threads spent in file calls. Jobs without a profile are missing here.');
const [regressionsSection, regressionsBody] =
    sectionWithBody('regressions', 'Jobs that got slower', REGRESSIONS_ABOUT);
const groupingChoices = html('div', {}), wasteTable = html('div', {});

/** @type {(row: Json) => string} */
const partAddress = row => `users/${encodeURIComponent(row.folder)}/index.html`;

/** @type {(row: Json, choices?: Choices) => HTMLElement} */
const userLink = (row, choices = {}) => html(
    'a', {href: partAddress(row) + addressOf({days: chosen('days'), ...choices}, '')},
    clipped(row.user || 'unknown'));

/** @type {(title: string, most: number) => Column[]} */
function wasteColumns(title, most) {
  /** @type {(id: string, heading: string, known: string) => Column} */
  const hoursColumn = (id, heading, known) => ({
    id,
    title: heading,
    value: row => row[known] > 0 ? row[id] : null,
    show: row => row[known] > 0 && hours(row[id])
  });
  /** @type {(id: string, heading: string, idle: string, whole: string) => Column} */
  const shareColumn = (id, heading, idle, whole) => ({
    id,
    title: heading,
    value: row => row[whole] > 0 ? row[idle] / row[whole] : null,
    show: row => idleShare(row[idle], row[whole])
  });
  return [
    {
      id: 'name',
      title,
      kind: 'text name',
      value: row => row.name || null,
      show: row => row.folder ? userLink({...row, user: row.name}) :
                                clipped(row.name) || html('span', {class: 'faint'}, 'unknown')
    },
    {id: 'jobs', title: 'Jobs', value: row => row.jobs, show: row => count(row.jobs)},
    {
      id: 'core_hours',
      title: 'Core-hours',
      kind: 'with-bar',
      value: row => row.core_hours,
      show: row => row.core_hours > 0 &&
          [
            hours(row.core_hours),
            html(
                'div', {class: 'bar'},
                stack(
                    USES.map(([part, colour, name]) => [useOf(row)[part], colour, name]),
                    row.core_hours / most, 'thin'))
          ]
    },
    hoursColumn('idle_core_hours', 'Idle core-hours', 'measured_core_hours'),
    shareColumn('idle', 'Idle', 'idle_core_hours', 'measured_core_hours'),
    hoursColumn('idle_gib_hours', 'Unused GiB-hours', 'gib_hours'),
    shareColumn('unused', 'Unused memory', 'idle_gib_hours', 'gib_hours'),
  ];
}

/** @type {(row: Json) => Use} */
const useOf = row => ({
  start: Number(row.name),
  jobs: row.jobs,
  idle: row.idle_core_hours,
  used: Math.max(row.measured_core_hours - row.idle_core_hours, 0),
  unknown: Math.max(row.core_hours - row.measured_core_hours, 0)
});

/** @type {(period: Json) => void} */
function drawWaste(period) {
  const [grouping, title] = GROUPINGS.find(([id]) => id === chosen('by')) ?? GROUPINGS[0];
  /** @type {{rows: Json[], left_out: number}} */
  const {rows: all, left_out} = period[grouping];
  const columns = wasteColumns(title, greatest(all.map(row => row.core_hours)));
  const order = chosenOrder(columns, 'idle_core_hours'), search = searchFor(chosen('q'));
  const rows = sortedBy(all.filter(row => !search || search([row.name])), ...order);
  refill(groupingChoices, choiceButtons('by', 'Group by', GROUPINGS, grouping));
  refill(
      wasteTable,
      rows.length ? sortedTable('waste-table', columns, rows, order, GROUPS_ON_PAGE) :
                    absent('Nothing matches.'),
      left_out > 0 && about(`${count(left_out)} more, with fewer idle core-hours, are left out.`));
}

/** @type {(finding: Json) => HTMLElement} */
const findingItem = finding => rankedItem(
    finding.core_hours > 0 ? estimate(hours(finding.core_hours)) : '–',
    finding.core_hours > 0 ? 'core-hours lost' : 'no estimate',
    [
      html('code', {class: 'finding'}, finding.id),
      ` in ${counted('job')(finding.jobs)} of ${counted('user')(finding.user_count)}`
    ],
    html(
        'p', {},
        html(
            'a', {href: partAddress(finding.worst) + addressOf({job: finding.worst.key}, '')},
            `Job ${shortened(finding.worst.id ?? 'without an id', 32)}`),
        finding.worst.summary && `: ${finding.worst.summary}`),
    html('p', {class: 'advice'}, prose(finding.worst.advice)),
    html(
        'p', {class: 'links'},
        finding.users.map(
            (/** @type {Json} */ row) => html(
                'span', {}, userLink(row, {q: finding.id, at: 'jobs'}),
                html(
                    'span', {class: 'faint'},
                    ` ${
                        finding.core_hours > 0 ? share(row.core_hours / finding.core_hours) :
                                                 counted('job')(row.jobs)}`)))));

/** @type {(value: number|null, format: Format) => string} */
const ifKnown = (value, format) => value === null ? '?' : format(value);

/** @type {(load: Json, index: number) => HTMLElement} */
const loadView = (load, index) => html(
    'details', {class: 'load', open: index < 2 ? '' : null},
    html(
        'summary', {}, html('b', {class: 'path'}, clipped(load.path, 60)),
        html(
            'span', {class: 'faint'},
            ` ${shortened(load.fs_type ?? '', 20)}, ${
                load.is_shared ? 'shared' : 'on the nodes'} · `,
            `${ifKnown(load.time_s, seconds)} in ${ifKnown(load.calls, compact)} calls · ${
                ifKnown(load.read_bytes, bytes)} read, ${
                ifKnown(load.write_bytes, bytes)} written · ${counted('user')(load.user_count)}`)),
    table(
        [
          ['User', 'text name'], ['Jobs'], ['Read'], ['Written'], ['Calls'], ['Time'],
          ['Share of the time']
        ],
        load.users.map(
            (/** @type {Json} */ row) =>
                [userLink(row), count(row.jobs), ifKnown(row.read_bytes, bytes),
                 ifKnown(row.write_bytes, bytes), ifKnown(row.calls, compact),
                 ifKnown(row.time_s, seconds),
                 load.time_s > 0 && row.time_s !== null &&
                     html(
                         'span', {class: 'idle-share'}, share(row.time_s / load.time_s),
                         gauge(row.time_s, load.time_s, 'var(--io)'))])));

function currentPeriod() {
  /** @type {number[]} */
  const offered = totals.periods.map((/** @type {Json} */ {days}) => days).filter(Boolean);
  const days = chosenDays(offered);
  return {
    ...totals.periods.find((/** @type {Json} */ period) => period.days === days),
    offered,
    from: days ? totals.to - days * DAY_S : totals.from
  };
}

const drawPeriod = remembered(() => {
  const period = currentPeriod();
  refill(
      summary,
      periodHeading(
          `Jobs of ${counted('user')(period.user.rows.length + period.user.left_out)}`,
          period.offered, period.from, totals.to),
      wasteTiles(period.all, period.states));
  refill(
      findingsBody,
      period.findings.length ? ranking(period.findings.map(findingItem), 5, 'finding') :
                               absent('These jobs have no findings.'));
  refill(
      loadBody,
      period.file_systems.length ? period.file_systems.map(loadView) :
                                   absent('These jobs have no recorded file calls.'));
});

const drawChart = remembered(
    () => refill(
        chartBody,
        wasteChart(
            totals.hours.map(useOf), currentPeriod().from, totals.to, chartBody.clientWidth)));

inflate(data.totals).then(inflated => {
  totals = inflated;
  showPage(
      [
        ['over-time', 'Over time'], ['waste', 'Who wastes'], ['findings', 'Findings'],
        ['file-systems', 'File systems'], ['regressions', 'Slower']
      ],
      summary, chartSection,
      section(
          'waste', 'Who leaves most unused', 'Memory counts as used up to each job\'s peak.',
          html('div', {class: 'controls'}, groupingChoices, querySearch('Search')), wasteTable),
      findingsSection, loadSection, regressionsSection);
  refill(
      regressionsBody,
      data.regressions.length ?
          regressionTable(data.regressions, partAddress) :
          data.tested ?
          absent(`None, of ${counted('job name')(data.tested)} with enough runs to tell.`) :
          absent('No job name has enough runs to tell.'));
  drawOnChange(() => {
    drawPeriod(chosen('days'));
    drawChart(`${chosen('days')} ${chartBody.clientWidth}`);
    drawWaste(currentPeriod());
  });
  finishPage();
});
