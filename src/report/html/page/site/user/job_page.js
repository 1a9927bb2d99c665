// The summary page that every job has. It is drawn from the job's row, so it needs no file.

/** @type {(job: Json) => HTMLElement} */
function useTiles(job) {
  /**
   * @type {(title: string, used: number|null, given: number|null, format: Format, words: string)
   *     => Content}
   */
  const useTile = (title, used, given, format, words) => used === null || isNaN(used) ?
      tile(title, '–', given && `Not measured, of ${format(given)}`) :
      given ? tile(
                  title, [share(used / given), gauge(used, given, 'var(--compute)')],
                  `${format(used)} of ${format(given)} ${words}`) :
              tile(title, format(used), words);
  return html(
      'dl', {class: 'tiles headline'},
      tile(
          'Core-hours', job.core_hours === null ? '–' : hours(job.core_hours),
          job.idle_core_hours === null ?
              job.waste_reason && ['The idle part is not known: ', prose(job.waste_reason)] :
              `${hours(job.idle_core_hours)} of them idle`),
      useTile('CPUs', Math.max(busyCores(job), 0), job.cpus, count, 'busy on average'),
      useTile('Memory', job.peak_bytes, job.requested_bytes, bytes, 'at the peak, on a node'),
      useTile(
          'Time', job.wall_s, job.time_limit_s, seconds,
          job.state === 'running' ? 'so far' : 'elapsed'));
}

/** @type {(job: Json) => Content} */
function jobFacts(job) {
  const facts = [
    ['Program', job.program], ['Image', job.image],
    [
      'Most time went to',
      job.bound &&
          (data.parts[job.bound] ? `${partName(job.bound)} (${data.parts[job.bound]})` : job.bound)
    ],
    ['Account', job.account], ['Partition', job.partition], ['QOS', job.qos],
    ['Cluster', job.cluster], ['Nodes', job.nodes && count(job.nodes)], ['First node', job.node],
    ['Scheduler\'s state', job.scheduler_state], ['Exit code', job.exit_code?.toString()],
    ['Profiles', job.profiles && count(job.profiles)]
  ];
  return html(
      'dl', {class: 'facts'},
      facts.filter(([, value]) => value)
          .map(([name, value]) => [html('dt', {}, name), html('dd', {}, value)]));
}

/** @type {(job: Json) => Content} */
function reportPointer(job) {
  const isLatest = !jobs.some(other => other.id === job.id && other.attempt > job.attempt);
  const command = job.id ? `whorl report ${shellWord(data.store)} --job ${
                               shellWord(isLatest ? job.id : `${job.id}#${job.attempt + 1}`)}` :
                           null;
  /** @type {(words: string, options: string) => Content} */
  const offer = (words, options) =>
      [html('p', {}, words),
       html('pre', {}, command ? command + options : `whorl list ${shellWord(data.store)}`)];
  if (job.report === 'present')
    return html(
        'a', {href: reportAddress(job)}, 'Open the timeline, the flame graph and the files');
  if (!job.profiles)
    return html(
        'p', {},
        prose(
            'This job has left no profile, so its figures come from the scheduler\'s accounting. To see ' +
            'where the time goes, submit it with `sbatch --whorl`, or start the program with `whorl run`.'));
  if (job.state === 'running')
    return offer(
        'These are its figures as of the site\'s last update. To follow it, run:', ' --watch');
  return offer(
      job.report === 'missing' ?
          'Its report has not been made yet, or its profiles could not be analysed. To make it, run:' :
          'This site has full reports for the newest jobs and for those that wasted most. For this one, run:',
      ' -o job.html');
}

/** @type {(address: string) => Json|undefined} By key, or else the latest job with that id. */
const findJob = address => jobs.find(job => job.key === address) ??
    jobs.find(job => job.id === address || job.id === address.replace(/-[0-9a-f]{10}$/, ''));

/** @type {(job: Json|undefined) => Content} */
function jobPage(job) {
  const back = html('p', {}, html('a', {href: addressOf({job: null}), id: 'back'}, '← All jobs'));
  if (!job)
    return html(
        'section', {}, back, html('h1', {}, 'No such job'),
        html('p', {}, 'It is not among the jobs that this site was last made from.'));

  const changes = changesOf([job]).sort((a, b) => +(a.kind === 'memory') - +(b.kind === 'memory'));
  return [
    html(
        'section', {}, back, html('h1', {}, clipped(jobName(job), 200)),
        html(
            'p', {class: 'outcome'}, stateBadge(job), ` Job ${jobId(job)}`,
            !isNaN(job.start) &&
                [
                  ' · ',
                  html(
                      'span', {style: 'display:inline-block'}, `started ${minuteOf(job.start)} UTC`)
                ]),
        useTiles(job)),
    changes.length > 0 &&
        section(
            'job-changes', 'What to change', null,
            ranking(changes.map(change => changeItem(change, true)), 8, 'change')),
    html(
        'div', {class: 'pair'}, section('job-facts', 'Details', null, jobFacts(job)),
        section('job-report', 'The full report', null, reportPointer(job)))
  ];
}
