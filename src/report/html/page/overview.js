// The first screen: verdict, budget, findings and glyph.

/** @type {Json} */
const run = data.run;
const FIRST_FINDINGS = 3;
/** Whether any part of the time budget is known. */
const hasBudget = PARTS.some(part => part !== 'unknown' && at(run, `budget.${part}`) >= 0.05);

/** @type {(key: string) => string} Why the key, or the section that holds it, is null. */
function reasonFor(key) {
  while (key && !run.unavailable?.[key]) key = key.slice(0, Math.max(key.lastIndexOf('.'), 0));
  return run.unavailable?.[key] ?? 'it is not in the file';
}

/** @type {(key: string) => HTMLElement} */
const unmeasured = key => absent(prose(`Not measured: ${reasonFor(key)}.`));

/** @type {(key: string) => Json[]} */
const rowsAt = key => (at(run, key) ?? []).filter(Boolean);

/** @type {(budget: Json, least: number) => string[]} The largest first. */
const partsOf = (budget, least) =>
    PARTS.filter(part => budget?.[part] >= least).sort((a, b) => budget[b] - budget[a]);

function budgetView() {
  const parts = partsOf(run.budget, 0.005);
  const unresolved = PARTS.filter(part => part !== 'unknown' && at(run, `budget.${part}`) === null);
  /** @type {(part: string) => string} */
  const meaning = part => part === 'unknown' && unresolved.length ?
      `cannot be told apart: ${unresolved.map(partName).join(', ')}` :
      data.parts[part];
  if (!hasBudget)
    return [
      unmeasured(run.budget?.compute === null ? 'budget.compute' : 'cpu.objects'),
      html('div', {style: 'height:10px'}), tiles(METRICS['Processor and memory'])
    ];
  return [
    partStack(run.budget, share, 1),
    html(
        'div', {class: 'parts'},
        parts.map(
            part =>
                [swatch(partColour(part), partName(part)),
                 estimate(share(run.budget[part])),
                 html('span', {class: 'faint'}, meaning(part)),
  ])),
  ];
}

/** @type {(change: Json) => Content} */
function changeView(change) {
  const settings = Object.entries(change?.environment ?? {})
                       .map(([name, value]) => `${shellWord(name)}=${shellWord(String(value))}`);
  return settings.length > 0 && html('code', {class: 'command'}, `export ${settings.join(' ')}`);
}

/** @type {(finding: Json) => HTMLElement} */
const findingCard = finding => html(
    'li', {},
    html(
        'div', {},
        finding.cost_s > 0 ?
            [
              html('span', {class: 'cost'}, estimate(seconds(finding.cost_s))),
              ` lost, ${share(Math.min(finding.cost_s / run.wall_s, 1))} of the run`
            ] :
            html('span', {class: 'faint'}, 'The gain cannot be estimated')),
    html('p', {}, finding.summary ?? finding.id), html('b', {}, prose(finding.advice)),
    changeView(finding.change));

function findingsView() {
  const findings = rowsAt('findings');
  const more = findings.slice(FIRST_FINDINGS);
  if (!run.findings) return unmeasured('findings');
  if (!findings.length && run.healthy)
    return html('p', {}, 'Healthy: whorl found nothing worth changing.');
  if (!findings.length)
    return absent(prose(`Nothing was found, but whorl cannot tell whether the job is healthy: ${
        reasonFor('healthy')}.`));
  return [
    html('ol', {class: 'findings'}, findings.slice(0, FIRST_FINDINGS).map(findingCard)),
    more.length > 0 &&
        html(
            'details', {}, html('summary', {}, counted('more finding')(more.length)),
            html('ol', {class: 'findings'}, more.map(findingCard))),
  ];
}

function warnings() {
  const gaps = rowsAt('gaps');
  return [
    run.mode_advice &&
        warning('Without eBPF, these figures come only from /proc. ', prose(run.mode_advice)),
    gaps.map(gap => warning(`Incomplete: ${gap.summary ?? gap.id} `, prose(gap.advice))),
    run.complete === false && !gaps.length &&
        warning('Incomplete: the figures do not cover the whole job.'),
  ];
}

function overview() {
  const hasFailed = run.exit_code > 0 || (at(run, 'job.state') ?? 'completed') !== 'completed';
  const started = run.started_at?.replace(/T(\d\d:\d\d).*Z/, ' $1 UTC');
  const isPartial = PETALS.some(([axis]) => data.signature[axis] === null);
  return html(
      'section', {id: 'overview'},
      html(
          'div', {class: 'overview'},
          html(
              'div', {}, html('h1', {}, data.verdict),
              html(
                  'p', {class: hasFailed ? 'warning' : null}, html('b', {}, data.name),
                  ` · ${data.outcome}`, started && ` · ${started}`,
                  run.redacted && ' · arguments, paths and names left out'),
              html('code', {class: 'command'}, data.command), warnings(),
              html(
                  'h3', {}, 'Where the time went ',
                  html('small', {class: 'faint'}, '· for the threads that do the work')),
              budgetView(), hotSpotsView()),
          html(
              'figure', {}, glyph(data.signature),
              html(
                  'figcaption', {},
                  'The fingerprint. A longer petal means more of that behaviour. Every report uses the same scales.',
                  isPartial && ' Dashed petals were not measured.'))),
      html('h3', {}, run.healthy ? 'Findings' : 'What to fix first'), findingsView());
}
