// Puts the report together.

function machineSection() {
  const machine = run.machine ?? {};
  const dropped = Object.entries(run.dropped ?? {}).filter(([, amount]) => amount > 0);
  const facts =
      [
        [
          'Processor',
          [
            machine.cpu_model, machine.cores && counted('core')(machine.cores),
            machine.memory_bytes && `${bytes(machine.memory_bytes)} of memory`
          ]
        ],
        ['System', [machine.architecture, machine.kernel && `Linux ${machine.kernel}`]],
        [
          'Containers',
          rowsAt('containers')
              .slice(0, 5)
              .map(container => [container.runtime, container.image].filter(Boolean).join(' '))
        ],
        [
          'Tasks',
          [
            run.processes && counted('process')(run.processes),
            run.threads && counted('thread')(run.threads)
          ]
        ],
        [
          'Recording',
          [
            run.mode === 'ebpf' ? `eBPF, ${run.level} level` : run.mode && 'from /proc',
            at(run, 'cpu.samples') && counted('sample')(run.cpu.samples)
          ]
        ],
        ['Dropped', dropped.map(([name, amount]) => `${count(amount)} ${name.replace('_', ' ')}`)],
      ].map(([title, words]) => [title, [words].flat().filter(Boolean).join(', ')])
          .filter(([, text]) => text);
  return facts.length > 0 &&
      section(
             'machine', 'The machine and the recording', null,
             facts.map(
                 ([title, text]) => html(
                     'div', {style: 'overflow-wrap:anywhere'},
                     html('span', {class: 'faint'}, `${title}: `), text)));
}

const [files, filesDrawn] = filesSection(), [flame, flameDrawn] = flameSection();

const sections = [
  overview(), positionsSection(), timelineSection(), heatMapSection(), stepsSection(), flame,
  functionsSection(flameDrawn), mpiCallsSection(), resourcesSection(),
  html('div', {class: 'pair'}, librariesSection(), cachesSection()), nodesSection(), linksSection(),
  files, pipelineSection(), predictionsSection(), sizeSection(), machineSection()
];

showPage(
    [
      ['timeline', 'Timeline'], ['steps', 'Steps'], ['flame', 'Flame graph'],
      ['functions', 'Functions'], ['mpi-calls', 'MPI'], ['figures', 'Resources'],
      ['libraries', 'Libraries'], ['links', 'Communication'], ['files', 'Files'],
      ['pipeline', 'Pipeline'], ['predictions', 'Predictions'], ['size', 'Request']
    ],
    sections);
if (data.job_key)
  document.querySelector('nav b')?.after(
      html('a', {href: '../index.html', id: 'all-jobs'}, '← All jobs'),
      html(
          'a', {href: `../index.html#job=${encodeURIComponent(data.job_key)}`},
          `Job ${shortened(run.job?.id ? data.job_key.replace(/-\w+$/, '') : 'summary', 24)}`));
redraw();
addEventListener('resize', redraw);
matchMedia('print').addEventListener('change', redraw);
new MutationObserver(redraw).observe(document.documentElement, {attributeFilter: ['data-theme']});
Promise.all([filesDrawn, flameDrawn]).then(finishPage);
