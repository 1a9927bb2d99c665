// The page of `whorl compare`.

/** @type {Json[]} */
const variants = [data.baseline, ...data.comparisons];
/** @type {Record<string, Format>} */
const FORMATS = {
  seconds,
  bytes,
  share,
  joules: energy,
  number: count
};

/** @type {(variant: Json) => HTMLElement} */
function variantCard(variant) {
  const hasBudget = PARTS.some(part => variant.parts_s[part] > 0);
  return html(
      'figure', {}, html('h3', {class: 'path'}, variant.name),
      html(
          'div', {}, html('b', {}, seconds(variant.wall_s)),
          html(
              'span', {class: 'faint'},
              variant.runs > 1 ? ` mean of ${variant.runs} runs` : ' in one run')),
      hasBudget ? partStack(
                      variant.parts_s, seconds,
                      variant.wall_s / greatest(variants.map(each => each.wall_s))) :
                  absent('The time budget was not measured.'),
      glyph(variant.signature, variant === data.baseline ? null : data.baseline.signature));
}

/** @type {(change: Json) => boolean} */
const isPart = change => change.key.startsWith('time.') || change.key === 'runtime.startup_s';

/** @type {(change: Json) => Content[]} */
function changeCells(change) {
  const format = FORMATS[change.unit], sign = change.change < 0 ? '−' : '+',
        relative = change.relative_change;
  const isBudgetPart = PARTS.includes(change.label);
  const isEstimate = isBudgetPart || change.unit === 'share' || change.unit === 'joules';
  /** @type {(text: string) => Content} */
  const marked = text => isEstimate ? estimate(text) : text;
  /** @type {Format} */
  const step = amount =>
      change.unit === 'share' ? `${count(Math.round(100 * amount))} points` : format(amount);
  const colour = change.is_noise || change.is_worse === null ? 'var(--unknown)' :
      change.is_worse                                        ? 'var(--system)' :
                                                               'var(--compute)';
  const end = 0.5 + Math.sign(change.change) * change.size / 2;
  return [
    isBudgetPart ? swatch(partColour(change.label), partName(change.label)) : change.label,
    marked(format(change.before)),
    marked(format(change.after)),
    [
      html('b', {}, marked(sign + step(Math.abs(change.change)))),
      change.margin > 0 && html('span', {class: 'faint'}, ` ± ${step(change.margin)}`)
    ],
    relative === null || change.unit === 'share' ? '' :
        relative >= 1                            ? `${count(1 + relative)} times` :
                                                   sign + share(Math.abs(relative)),
    track(
        span(0.5, 0.5, 'var(--line)'),
        span(Math.min(end, 0.5), Math.max(end, 0.5), colour, change.is_noise)),
    change.is_noise              ? 'noise' :
        change.is_worse === null ? '' :
        change.is_worse          ? 'worse' :
                                   'better',
  ];
}

/** @type {(title: string, explanation: string, changes: Json[]) => Content} */
const changeTable = (title, explanation, changes) => changes.length > 0 && [
  html('h3', {}, title),
  about(explanation),
  table(
      [['', 'text name'], ['Before'], ['After'], ['Change'], ['Relative'], ['', 'graph'], ['']],
      changes.map(changeCells), changes.map(change => change.is_noise ? 'noise' : '')),
];

/** @type {(row: Json) => Content[]} */
function functionCells(row) {
  /** @type {(time: number|null) => Content} */
  const listed = time => time === null ? '–' : estimate(seconds(time));
  const end = 0.5 + Math.sign(row.change_s) * row.size / 2;
  return [
    (row.file === null ? row.name : `${row.name} (${row.file})`) +
        (row.is_hot_spot ? ', with its calls into libraries' : ''),
    listed(row.before_s),
    listed(row.after_s),
    [
      html('b', {}, estimate((row.change_s < 0 ? '−' : '+') + seconds(Math.abs(row.change_s)))),
      html('span', {class: 'faint'}, ` ± ${seconds(row.margin_s)}`)
    ],
    track(
        span(0.5, 0.5, 'var(--line)'),
        span(
            Math.min(end, 0.5), Math.max(end, 0.5),
            row.change_s > 0 ? 'var(--system)' : 'var(--compute)')),
  ];
}

/** @type {(comparison: Json) => Content} */
function functionTable(comparison) {
  const heading = html('h3', {}, 'Functions');
  if (comparison.functions === null)
    return [heading, absent(`Not compared: ${comparison.functions_unavailable}.`)];
  if (comparison.functions.length === 0)
    return [heading, absent(comparison.functions_caveat ?? 'None changed by more than noise.')];
  return [
    heading,
    about(
        'Self time, summed over threads, of those that changed by more than noise. ',
        'A dash means that the function is not among that variant’s largest.'),
    table(
        [['', 'text path'], ['Before'], ['After'], ['Change'], ['', 'graph']],
        comparison.functions.map(functionCells)),
    comparison.functions_caveat !== null && absent(comparison.functions_caveat),
  ];
}

/** @type {(findings: Json[], title: string) => Content} */
const findingList = (findings, title) => findings.length > 0 && [
  html('h3', {}, title),
  html(
      'ul', {class: 'findings'},
      findings.map(
          finding => html(
              'li', {}, html('p', {}, finding.summary ?? finding.id),
              html('b', {}, finding.advice)))),
];

/** @type {(comparison: Json, index: number) => HTMLElement} */
function comparisonSection(comparison, index) {
  /** @type {Json[]} */
  const notable = comparison.changes.filter(
      (/** @type {Json} */ change) =>
          change.is_notable || (change.key === 'wall_s' && change.change));
  return section(
      `comparison-${index}`, variants.length > 2 ? comparison.verdict : 'What changed',
      comparison.runs + data.baseline.runs > 2 ?
          'Figures are means. ± is the 95% confidence interval, and a change within it is hatched.' :
          'With only one run of each, a difference may be run-to-run noise, so one under 10% is not called better or worse.',
      comparison.settings.length > 0 &&
          [
            html('h3', {}, 'Configuration'),
            table(
                [['', 'text name'], ['Before', 'text path'], ['After', 'text path']],
                comparison.settings.map(
                    (/** @type {Json} */ setting) =>
                        [keyName(setting.key), setting.before ?? '–', setting.after ?? '–']))
          ],
      comparison.likeness &&
          html(
              'p', {}, `Their behaviour is ${comparison.likeness}, at a distance of `,
              estimate(comparison.distance.toFixed(2)),
              '. Runs of one workload are usually within 0.25.'),
      comparison.unfinished_runs + data.baseline.unfinished_runs > 0 &&
          warning('A run failed or did not finish, so the runs may have done different work.'),
      comparison.gates.map(
          (/** @type {Json} */ gate) => (gate.failed ? warning : absent)(
              `${gate.failed ? 'Failed' : 'Passed'} ${gate.condition}: ${gate.reason}.`)),
      changeTable(
          'Where the time went', 'Seconds of the run in each part. A full bar is the whole run.',
          notable.filter(isPart)),
      functionTable(comparison),
      changeTable(
          'Other figures',
          'The largest change is first. A full bar is a change as large as the greater value.',
          notable.filter(change => !isPart(change))),
      findingList(comparison.new_findings, 'New findings'),
      findingList(comparison.gone_findings, 'Findings that are gone'),
      findingList(comparison.unchecked_findings, 'Findings that could not be checked again'),
      comparison.not_comparable.length > 0 &&
          absent(
              `Measured on one side only: ${comparison.not_comparable.map(keyName).join(', ')}.`));
}

showPage(
    [],
    html(
        'section', {},
        html(
            'h1', {},
            variants.length > 2 ? `${variants.length - 1} variants against ${data.baseline.name}` :
                                  variants[1].verdict),
        about(
            'Each bar is a run time, divided by where it went. The outline on a fingerprint is the baseline’s.'),
        html('div', {class: 'sides'}, variants.map(variantCard)),
        partLegend(PARTS.filter(
            part => variants.some(variant => variant.parts_s[part] > 0.005 * variant.wall_s)))),
    data.comparisons.map(comparisonSection));
finishPage();
