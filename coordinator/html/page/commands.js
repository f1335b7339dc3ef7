// The commands that reproduce findings.

/** @type {(word: string) => string} */
const shell_quoted = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll(`'`, `'\\''`)}'`);

/** @type {(words: string[]) => string} */
const command_line = words => words.map(shell_quoted).join(' ');

// As in ../../words.h.
const before_command = ' To reproduce it: ';

/** @type {(run: Run) => string[]} */
function suite_flags({suite, fleet_view, replay}) {
  if (fleet_view) return [];
  if (replay) return ['--replay', `${replay.unit}:${replay.seed}`];
  // A run keeps its suite's name, which by default is that of the file.
  return ['--suite', ['quick', 'health', 'fabric', 'acceptance', 'inspect'].includes(suite) ? suite : `${suite}.toml`];
}

/**
 * On the whole node, since its other cards are this one's peers, and share its power and air.
 * @type {(fleet: Fleet, node: FleetNode, findings: Finding[]) => string}
 */
function reproducing_command({run, nodes, traits}, node, findings) {
  if (run.imported_from) {
    // Only recordings come several at a time.
    const recorded = run.suite === inspection_test || run.suite === 'nccl-tests';
    const files = recorded ? run.imported_from.split(', ') : [run.imported_from];
    const host = recorded && nodes.length === 1 ? ['--host', node.host] : [];
    return command_line([
      'fleetpeak',
      'judge',
      ...host,
      '--',
      ...files.map(file => (file === 'standard input' ? '-' : file)),
    ]);
  }
  const grave = findings.filter(({severity}) => severity !== 'note');
  const exact = grave.find(({action}) => action.includes(before_command))?.action.split(before_command)[1];
  if (exact) return run.simulated ? `${exact} --simulate FLEET.toml` : exact;
  // Every run inspects.
  const tests = [...new Set(grave.flatMap(finding => finding.tests))].filter(test => test !== inspection_test);
  const words = ['fleetpeak', 'run', ...suite_flags(run)];
  // A finding that names no test needs them all.
  const narrowed = !run.replay && grave.length > 0 && grave.every(finding => finding.tests.length > 0);
  if (narrowed && tests.length > 0) words.push('--only', tests.join(','));
  if (narrowed && tests.length === 0 && run.fleet_view) words.push('--suite', inspection_test);
  const soak = [...run.tests, ...grave.flatMap(({must_pass}) => must_pass)].find(({name}) => traits(name).is_soak);
  if (soak && (narrowed ? tests.includes(soak.name) : !run.fleet_view)) words.push('--duration', String(soak.seconds));
  const repeated = run.tests.filter(({name}) => !narrowed || tests.includes(name));
  const screen = repeated.find(({name}) => traits(name).is_screen);
  // Without a soak of the cards, it is the length of the whole job's collectives, or else of the screen.
  const long = repeated.find(({name}) => traits(name).is_of_job) ?? screen;
  if (long && (long === screen || long.seconds > 10) && !words.includes('--duration'))
    words.push('--duration', String(long.seconds));
  if (screen && run.screen_seed) words.push('--seed', run.screen_seed);
  const expected = most(grave.map(finding => finding.expected_gpus));
  if (expected > 0) words.push('--expect-gpus', String(expected));
  if (run.simulated) return command_line([...words, '--simulate', 'FLEET.toml']);
  if (run.ranks_share_card)
    return `FLEETPEAK_RANKS_SHARE_CARD=1 ${command_line(['mpirun', '-np', String(nodes.length), ...words])}`;
  if (!tests.some(test => traits(test).of_group)) return command_line(words);
  // It takes two sound partners to tell which end of a slow path is at fault.
  const partners = nodes
    .filter(
      other => other !== node && (other.network || measured_results(other).length > 0) && other.verdict === 'pass',
    )
    .slice(0, 2);
  const hosts = [node.host, ...(partners.length > 0 ? partners.map(({host}) => host) : ['OTHER_NODE'])];
  return command_line(['mpirun', '--host', hosts.join(','), ...words]);
}

/** @type {(fleet: Fleet, node: FleetNode, findings: Finding[]) => {label: string, command: string}} */
function reproduction(fleet, node, findings) {
  const {simulated, imported_from} = fleet.run;
  const purpose = findings.some(({severity}) => severity !== 'note') ? 'To reproduce' : 'To repeat';
  const place = imported_from
    ? 'from the same file'
    : simulated
      ? 'with the simulated fleet’s file'
      : `on ${node.host}`;
  return {label: `${purpose}, ${place}:`, command: reproducing_command(fleet, node, findings)};
}
