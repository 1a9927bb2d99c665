// A user's jobs, and their table.

/** @type {Json[]} The latest start first. */
let jobs = [];

const STATES = ['running', 'completed', 'failed', 'timed-out', 'out-of-memory', 'cancelled'];
const JOBS_ON_PAGE = 50;

async function loadJobs() {
  /** @type {string[]} */
  const columns = data.columns;
  // All jobs have one shape, which keeps 100,000 of them small and quick to read.
  const blank =
      Object.fromEntries([...columns, 'start', 'report', 'texts'].map(name => [name, null]));
  jobs = (await inflate(data.rows)).map((/** @type {Json[]} */ cells) => {
    /** @type {Json} */
    const job = {...blank};
    columns.forEach((name, index) => job[name] = cells[index]);
    job.start = Date.parse(job.started_at) / 1000;
    return job;
  });
  for (const index of data.reports) jobs[index].report = 'present';
  for (const index of data.missing_reports) jobs[index].report = 'missing';
}

/** @type {(job: Json, anchor?: string) => string} */
const reportAddress = (job, anchor = '') => `reports/${encodeURIComponent(job.key)}.html${anchor}`;

/** @type {(job: Json) => string} */
const jobAddress = job => job.report === 'present' ? reportAddress(job) : addressOf({job: job.key});

/** @type {(job: Json) => string} */
const jobId = job =>
    `${job.id ?? 'without an id'}${job.attempt > 0 ? ` (attempt ${job.attempt + 1})` : ''}`;

/** @type {(job: Json) => string} */
const jobName = job => job.name ?? job.program ?? 'Without a name';

/** @type {(job: Json) => Content} */
const stateBadge = job => job.state &&
    html('span', {class: 'state', 'data-state': STATES.includes(job.state) ? job.state : null},
         shortened(job.state, 20));

/** @type {(job: Json) => number|null} */
const memoryShare = job =>
    job.peak_bytes !== null && job.requested_bytes ? job.peak_bytes / job.requested_bytes : null;

/** @type {(job: Json) => string[]} */
const jobTexts = job => job.texts ??= [
  job.id, job.raw_id, job.name, job.program, job.image, job.account, job.partition, job.qos,
  job.state, job.bound && partName(job.bound), job.started_at?.slice(0, 10),
  ...job.findings.map((/** @type {Json[]} */[id]) => id)
].filter(Boolean);

/** @type {(id: string, title: string, format: Format) => Column} */
const numberColumn = (id, title, format) =>
    ({id, title, value: job => job[id], show: job => job[id] !== null && format(job[id])});

/** @type {Column[]} */
const JOB_COLUMNS = [
  {
    id: 'id',
    title: 'Job',
    kind: 'text job',
    value: job => job.id,
    show: job =>
        [html('a', {href: jobAddress(job), id: `job-${job.key}`}, shortened(job.id ?? 'run', 32)),
         job.report === 'present' &&
             html('span', {class: 'has-report', title: 'Has a full report'}, '●'),
         job.attempt > 0 && html('small', {class: 'faint attempt'}, `attempt ${job.attempt + 1}`)]
  },
  {
    id: 'name',
    title: 'Name',
    kind: 'text name wide',
    value: job => job.name ?? job.program,
    show: job =>
        [clipped(job.name ?? job.program, 40),
         job.name && job.program !== job.name && job.program &&
             html('small', {class: 'faint'}, ' ', clipped(job.program, 20))]
  },
  {id: 'state', title: 'State', kind: 'text unlabelled', value: job => job.state, show: stateBadge},
  {
    id: 'started',
    title: 'Started',
    kind: 'unlabelled',
    value: job => isNaN(job.start) ? null : job.start,
    show: job => !isNaN(job.start) && minuteOf(job.start)
  },
  numberColumn('wall_s', 'Time', seconds),
  numberColumn('cpus', 'CPUs', count),
  numberColumn('core_hours', 'Core-hours', hours),
  numberColumn('idle_core_hours', 'Idle core-hours', hours),
  {
    id: 'idle',
    title: 'Idle',
    value: job => job.idle_core_hours !== null && job.core_hours ?
        job.idle_core_hours / job.core_hours :
        null,
    show: job => idleShare(job.idle_core_hours, job.core_hours)
  },
  {
    id: 'memory',
    title: 'Memory used',
    value: memoryShare,
    show: job => memoryShare(job) !== null && share(memoryShare(job) ?? 0)
  },
  {
    id: 'finding',
    title: 'Verdict',
    kind: 'text verdict unlabelled',
    value: job => job.finding ?? job.bound,
    show: job => job.finding ? html('code', {class: 'finding'}, shortened(job.finding, 24)) :
                               html(
                                   'span', {class: 'faint'},
                                   job.bound        ? shortened(partName(job.bound), 24) :
                                       job.profiles ? '' :
                                                      'no profile')
  },
];
