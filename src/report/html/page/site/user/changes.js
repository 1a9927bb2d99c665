// What to change first: findings and over-requests of like jobs, ranked by what they cost.

/**
 * @typedef {object} Change
 * @property {string} key
 * @property {string} kind One of OVER_REQUESTS, or `finding`.
 * @property {string} id The finding's, or the kind again.
 * @property {number} cost In core-hours, or for memory in GiB-hours.
 * @property {number} cost_s A finding's wall time, for jobs whose CPUs are not known.
 * @property {Json[]} jobs
 * @property {Json} worst The job to look at.
 * @property {number} worstRank
 */

/** A job that keeps fewer cores busy than this did nothing. */
const NO_WORK_CORES = 0.02;
const LEAST_IDLE_SHARE = 0.25, MOST_MEMORY_SHARE = 0.5, LEAST_SPARE_BYTES = 2 ** 30;
const MOST_CHANGES = 30;

/** @type {(job: Json) => number} On average, or NaN. */
const busyCores = job =>
    job.idle_core_hours === null ? NaN : job.cpus * (1 - job.idle_core_hours / job.core_hours);

/**
 * @type {(job: Json, id: string) => Json[]|undefined} Its id, core-hours, seconds, summary and
 *     advice.
 */
const findingOf = (job, id) => job.findings.find((/** @type {Json[]} */[other]) => other === id);

/** @type {(values: number[], format: Format) => string} */
function range(values, format) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), greatest(values)].map(format);
  return low === high ? low : `${low} to ${high}`;
}

/** @type {(change: Change, key: string, format: Format) => string} */
const rangeOf = (change, key, format) => range(change.jobs.map(job => job[key] ?? 0), format);

/** @type {(job: Json) => boolean} Work on a GPU, a disk or a network needs no CPU. */
const didNothing = job =>
    busyCores(job) < NO_WORK_CORES && !['gpu', 'io', 'communication'].includes(job.bound);

/**
 * `cost` is false for a job that is not concerned. `covers` is the finding that says the same.
 * @type {Record<string, {title: string, unit: string, covers?: string, isSized?: boolean, cost:
 *     (job: Json) => number|false, facts: (change: Change) => string, advice: string}>}
 */
const OVER_REQUESTS = {
  unused: {
    title: 'Release allocations that do nothing',
    unit: 'core-hours idle',
    cost: job => didNothing(job) && job.idle_core_hours,
    facts: change => `Held ${rangeOf(change, 'cpus', count)} CPUs for ${
        rangeOf(change, 'wall_s', seconds)}, and used almost no CPU time.`,
    advice: 'End an interactive session when you leave it, and give it a short `--time`. If a ' +
        'script waits for something, submit it with `--dependency` instead.',
  },
  cpus: {
    title: 'Request fewer CPUs',
    unit: 'core-hours idle',
    covers: 'idle-cores',
    isSized: true,
    cost: job => !didNothing(job) && job.cpus - busyCores(job) >= 1 &&
        job.idle_core_hours >= LEAST_IDLE_SHARE * job.core_hours && job.idle_core_hours,
    facts: change => `On average ${range(change.jobs.map(busyCores), count)} of ${
        rangeOf(change, 'cpus', count)} CPUs were busy.`,
    advice:
        'Request only the CPUs that the program can use, or have it start more threads or ranks.',
  },
  timeout: {
    title: 'Avoid the time limit',
    unit: 'core-hours in killed jobs',
    cost: job =>
        job.state === 'timed-out' && !didNothing(job) && !findingOf(job, 'hang') && job.core_hours,
    facts: change => `Killed at the time limit, after ${rangeOf(change, 'wall_s', seconds)}.`,
    advice: 'Unless the job resumes from a checkpoint, that work was lost. Raise `--time`.',
  },
  killed: {
    title: 'Request more memory',
    unit: 'core-hours in killed jobs',
    covers: 'out-of-memory',
    cost: job =>
        (job.state === 'out-of-memory' || !!findingOf(job, 'out-of-memory')) && job.core_hours,
    facts: change => `Ran out of memory after ${rangeOf(change, 'wall_s', seconds)}.`,
    advice: 'Raise `--mem`.',
  },
  memory: {
    title: 'Request less memory',
    unit: 'GiB-hours unused',
    isSized: true,
    // A job that has not finished may not have reached its peak.
    cost: job => job.state === 'completed' && !didNothing(job) &&
        (memoryShare(job) ?? 1) < MOST_MEMORY_SHARE &&
        job.requested_bytes - job.peak_bytes >= LEAST_SPARE_BYTES && job.idle_gib_hours,
    facts: change => `The peak was ${rangeOf(change, 'peak_bytes', bytes)} of ${
        rangeOf(change, 'requested_bytes', bytes)} on a node.`,
    advice: 'Lower `--mem` to the peak and a margin. Smaller jobs also start sooner.',
  },
};

/** @type {(list: Json[]) => Change[]} Jobs are alike if their names differ only in numbers. */
function changesOf(list) {
  /** @type {Map<string, Change>} */
  const changes = new Map();
  const overRequests = Object.entries(OVER_REQUESTS);

  /** @type {(job: Json, kind: string, id: string, cost: number) => void} */
  function add(job, kind, id, cost) {
    const key = `${id}/${job.program ?? ''}/${jobName(job)}`.replace(/\d+/g, '0');
    const change = changes.get(key) ??
        {key, kind, id, cost: 0, cost_s: 0, jobs: [], worst: job, worstRank: -1};
    const hasWords = kind !== 'finding' || !!findingOf(job, id)?.[3];
    // The example is the costliest job among those that have the most to show.
    const rank = (job.report === 'present' ? 2 : 0) + (hasWords ? 4 : 0) + cost / (1 + cost);
    changes.set(key, change);
    change.cost += cost;
    change.cost_s += findingOf(job, id)?.[2] ?? 0;
    change.jobs.push(job);
    if (rank > change.worstRank) Object.assign(change, {worst: job, worstRank: rank});
  }

  for (const job of list) {
    const covered = [];
    for (const [kind, {cost, covers}] of overRequests) {
      const amount = cost(job);
      if (!amount) continue;
      add(job, kind, kind, amount);
      covered.push(covers);
    }
    for (const [id, core_hours] of job.findings) {
      if (id && !covered.includes(id)) add(job, 'finding', id, core_hours);
      covered.push(id);
    }
  }
  return [...changes.values()].sort((a, b) => b.cost - a.cost || b.cost_s - a.cost_s);
}

/** @type {(change: Change) => Content} */
function changeLinks(change) {
  const {worst, jobs: all} = change, isSized = OVER_REQUESTS[change.kind]?.isSized;
  const show = () => {
    choose({change: change.key, q: null, state: null, page: null});
    moveTo('jobs');
  };
  return html(
      'p', {class: 'links'},
      html('a', {href: jobAddress(worst)}, `Job ${shortened(jobId(worst), 32)}`),
      isSized && worst.report === 'present' &&
          html('a', {href: reportAddress(worst, '#size')}, 'The #SBATCH lines for it'),
      all.length > 1 && fill(button(`All ${count(all.length)} jobs`, show), {class: 'link'}, []));
}

/** @type {(change: Change) => Content} */
const changeTitle = change =>
    [clipped(jobName(change.worst)),
     change.jobs.some(job => job.name !== change.worst.name) && ' and the like', ': ',
     change.kind === 'finding' ?
         html('code', {class: 'finding'}, change.id) :
         OVER_REQUESTS[change.kind].title.replace(/^./, first => first.toLowerCase())];

/** @type {(change: Change) => Content} Unless a report has the lines to request already. */
const sizeCommand = ({worst: {name, report, profiles, state}}) => report !== 'present' &&
    profiles > 0 && state !== 'running' && /^[\w.+ -]+$/.test(name ?? '') &&
    html('p', {class: 'faint'},
         html('code', {}, `whorl size ${shellWord(data.store)} --name=${shellWord(name)}`),
         ' prints the #SBATCH lines.');

/** @type {(change: Change, isOfOneJob?: boolean) => HTMLElement} */
function changeItem(change, isOfOneJob = false) {
  const request = change.kind === 'finding' ? null : OVER_REQUESTS[change.kind];
  const [, , , summary, advice] = findingOf(change.worst, request?.covers ?? change.id) ?? [];
  const [cost, unit] = request ? [hours(change.cost), request.unit] :
      change.id === 'hang'     ? [hours(change.cost), 'core-hours in hung jobs'] :
      change.cost > 0          ? [estimate(hours(change.cost)), 'core-hours lost'] :
      change.cost_s > 0        ? [estimate(seconds(change.cost_s)), 'lost'] :
                                 ['–', 'no estimate'];
  return rankedItem(
      cost, unit,
      isOfOneJob ? request?.title ?? html('code', {class: 'finding'}, change.id) :
                   changeTitle(change),
      html(
          'p', {},
          request?.facts(change) ?? summary ??
              'The job\'s full report has the cause and the advice.'),
      html('p', {class: 'advice'}, prose(advice ?? request?.advice)),
      request?.isSized && sizeCommand(change), !isOfOneJob && changeLinks(change));
}

/** @type {(changes: Change[]) => Content} */
function changesView(changes) {
  /** @type {(isMemory: boolean) => HTMLElement[]} */
  const items = isMemory => changes.filter(change => (change.kind === 'memory') === isMemory)
                                .slice(0, MOST_CHANGES)
                                .map(change => changeItem(change));
  const [time, memory] = [items(false), items(true)];
  if (!changes.length) return absent('whorl found nothing to change in these jobs.');
  return [ranking(time, 3, 'change'), ranking(memory, 1, 'memory request')];
}
