// Puts a user's page together.

const summary = html('section', {id: 'summary'}), jobView = html('div', {id: 'job'});
const [changesSection, changesBody] = sectionWithBody(
    'changes', 'What to change first',
    'The costliest first. One job can count under several of these, so do not add them up.');
const [chartSection, chartBody] = sectionWithBody('over-time', 'Waste over time', null);
const [regressionsSection, regressionsBody] =
    sectionWithBody('regressions', 'Jobs that got slower', REGRESSIONS_ABOUT);
const stateChoices = html('div', {}), matches = html('p', {class: 'about', role: 'status'});
const jobTable = html('div', {});
const listView = html(
    'div', {}, summary, changesSection, chartSection,
    data.regressions.length > 0 && regressionsSection,
    section(
        'jobs', 'Jobs', null,
        html(
            'div', {class: 'controls'}, querySearch('Search ids, names and findings'),
            stateChoices),
        matches, jobTable));

/**
 * The periods end with the day of the latest job, so that the page does not depend on the clock.
 */
function timeSpan() {
  const dated = jobs.filter(job => job.start > 0 && job.start < Date.now() / 1000 + DAY_S);
  const to = dated.length && (Math.floor(dated[0].start / DAY_S) + 1) * DAY_S;
  const from = dated.length && Math.floor(dated[dated.length - 1].start / DAY_S) * DAY_S;
  return {from, to, offered: [7, 30, 90].filter(days => to - days * DAY_S > from)};
}

/** @type {(list: Json[]) => Waste} */
function wasteOf(list) {
  const measured = list.filter(job => job.idle_core_hours !== null);
  /** @type {(some: Json[], key: string) => number} */
  const sum = (some, key) => total(some.map(job => job[key] ?? 0));
  return {
    jobs: list.length,
    core_hours: sum(list, 'core_hours'),
    measured_core_hours: sum(measured, 'core_hours'),
    idle_core_hours: sum(measured, 'idle_core_hours'),
    gib_hours: sum(measured.filter(job => job.idle_gib_hours !== null), 'gib_hours'),
    idle_gib_hours: sum(measured, 'idle_gib_hours'),
  };
}

/** @type {(job: Json) => Use} */
const useOf = ({start, core_hours: all, idle_core_hours: idle}) => all === null || idle === null ?
    {start, jobs: 1, used: 0, idle: 0, unknown: all ?? 0} :
    {start, jobs: 1, used: Math.max(all - idle, 0), idle, unknown: 0};

function drawPeriod() {
  const {from: earliest, to, offered} = timeSpan(), days = chosenDays(offered);
  const from = days ? to - days * DAY_S : earliest;
  const list = days ? jobs.filter(job => job.start >= from) : jobs, changes = changesOf(list);
  const states = Object.fromEntries(
      STATES.map(state => [state, list.filter(job => job.state === state).length]));
  refill(
      summary, periodHeading(data.user ? `Jobs of ${data.user}` : 'Jobs', offered, from, to),
      !days && data.jobs > jobs.length &&
          warning(`This page has the latest ${count(jobs.length)} of ${count(data.jobs)} jobs.`),
      wasteTiles(wasteOf(list), {...states, completed: 0}));
  refill(changesBody, changesView(changes));
  return {list, changes, states, from, to};
}

const period = remembered(drawPeriod), currentPeriod = () => period(chosen('days'));

const chart = remembered(() => {
  const {list, from, to} = currentPeriod();
  refill(chartBody, wasteChart(list.map(useOf), from, to, chartBody.clientWidth));
});

const chosenChange = () => currentPeriod().changes.find(({key}) => key === chosen('change'));

const sortedJobs = remembered(
    () => sortedBy(
        chosenChange()?.jobs ?? currentPeriod().list, ...chosenOrder(JOB_COLUMNS, 'started')));

function drawJobs() {
  const {list, states} = currentPeriod(), change = chosenChange(), state = chosen('state');
  const search = searchFor(chosen('q'));
  /** @type {(job: Json) => boolean} */
  const isShown = job => (!state || job.state === state) && (!search || search(jobTexts(job)));
  const rows = sortedJobs(['days', 'change', 'sort'].map(chosen).join()).filter(isShown);
  const earlier = change ? 0 : jobs.slice(list.length).filter(isShown).length;
  /** @type {(text: string, choices: Choices) => Content} */
  const widen =
      (text, choices) => [' ', fill(button(text, () => choose(choices)), {class: 'link'}, [])];
  refill(
      stateChoices,
      choiceButtons(
          'state', 'State',
          [
            ['', 'all'],
            ...STATES.filter(name => states[name] || name === state).map(name => [name, name])
          ],
          state));
  refill(
      matches, rows.length ? counted('job')(rows.length) : 'No jobs',
      change && [' under “', changeTitle(change), '”'], '.',
      change && widen('Show all jobs.', {change: null, page: null}),
      earlier > 0 && widen(`Include ${counted('earlier job')(earlier)}.`, {days: 'all'}),
      data.reports.length > 0 && rows.length > 0 && [
        ' ', html('span', {class: 'has-report'}, '●'),
        ' marks a job with a full report. The others lead to a summary.'
      ]);
  refill(
      jobTable,
      rows.length > 0 &&
          sortedTable(
              'job-table', JOB_COLUMNS, rows, chosenOrder(JOB_COLUMNS, 'started'), JOBS_ON_PAGE));
}

const listTitle = document.title;
/** Where the reader was in the list, while a job's page is shown. */
let place = {top: 0, focused: ''};

function draw() {
  const address = chosen('job'), job = address ? findJob(address) : undefined;
  const wasList = !listView.hidden, target = chosen('at');
  if (address && wasList) place = {top: scrollY, focused: document.activeElement?.id ?? ''};
  listView.hidden = !!address;
  document.title = job ? visible(`${jobId(job)} ${jobName(job)}: whorl`) : listTitle;
  refill(jobView, address && jobPage(job));
  if (address) {
    if (wasList) moveTo('job'), scrollTo(0, 0);
    return;
  }
  chart(`${chosen('days')} ${chartBody.clientWidth}`);
  drawJobs();
  if (target) {
    history.replaceState(null, '', addressOf({at: null}));
    moveTo(target);
  } else if (!wasList) {
    document.getElementById(place.focused)?.focus({preventScroll: true});
    scrollTo(0, place.top);
  }
}

loadJobs().then(() => {
  showPage(
      [
        ['changes', 'What to change'], ['over-time', 'Over time'], ['regressions', 'Slower'],
        ['jobs', 'Jobs']
      ],
      listView, jobView);
  refill(regressionsBody, regressionTable(data.regressions, () => ''));
  drawOnChange(draw);
  finishPage();
});
