// What to act on: each node's findings, with cause and next step.

/**
 * @typedef {{finding: Finding, cards: Card[]}} Cause The worst of a node's findings of one code.
 * @typedef {{nodes: FleetNode[], causes: Cause[]}} Entry With no nodes, it is about the run.
 */

/** @type {(a: Finding, b: Finding) => number} */
const graver_first = (a, b) => worse_first(a.severity, b.severity) || (b.loss ?? 1) - (a.loss ?? 1);

/** @type {(finding: Finding, where?: Child, lead?: string) => HTMLElement} */
const finding_text = (finding, where, lead) =>
  h(
    'div',
    {class: 'finding'},
    h('p', {}, where, h('code', {}, finding.code), ' ', lead, finding.message),
    h('p', {class: 'next'}, finding.action),
    finding.standing && quiet(finding.standing),
  );

/** @type {(node: FleetNode, fleet: Fleet) => Cause[]} */
function causes_of(node, fleet) {
  // The report's own finding speaks for the members of its group.
  /** @type {(owner: Judged) => Finding[]} */
  const own_findings = owner =>
    owner.findings.filter(({group}) => !group || !fleet.findings.some(finding => finding.group === group));
  const of_cards = node.gpus.flatMap(card => own_findings(card).map(finding => ({finding, card})));
  of_cards.sort((a, b) => graver_first(a.finding, b.finding));
  const by_code = grouped(of_cards, ({finding}) => finding.code);
  const own = own_findings(node).map(finding => ({finding, cards: []}));
  // What the node has a finding for is said once, unless a card has it worse.
  const further = [...by_code.values()]
    .filter(
      ([{finding}]) =>
        !node.findings.some(
          ({code, severity}) => code === finding.code && worse_first(severity, finding.severity) <= 0,
        ),
    )
    .map(alike => ({finding: alike[0].finding, cards: [...new Set(alike.map(({card}) => card))]}));
  return [...own, ...further].sort((a, b) => graver_first(a.finding, b.finding));
}

/**
 * Nodes that read the same are one entry, unless a card has to be pulled.
 * @type {(fleet: Fleet) => Entry[]}
 */
function entries_of(fleet) {
  const troubled = fleet.nodes
    .map(node => ({node, causes: causes_of(node, fleet)}))
    .filter(({causes}) => causes.length > 0);
  const alike = grouped(troubled, ({node, causes}) =>
    JSON.stringify([
      node.gpus.some(card => card.verdict === 'fail') && node.host,
      causes.map(({finding, cards}) => [
        finding.severity,
        finding.message,
        finding.standing,
        cards.map(card => card.name),
      ]),
    ]),
  );
  return [
    ...fleet.findings.map(finding => ({nodes: [], causes: [{finding, cards: []}]})),
    ...[...alike.values()].map(group => ({nodes: group.map(({node}) => node), causes: group[0].causes})),
  ].sort((a, b) => graver_first(a.causes[0].finding, b.causes[0].finding));
}

/** @type {(finding: Finding) => string} */
const group_heading = ({group, hosts}) =>
  hosts.length > 4 ? `${group}: ${listed(hosts, 3)}` : listed(hosts, 4) || 'This run';

/** @type {(entry: Entry) => HTMLElement} */
function entry_item({nodes, causes}) {
  const shown = printing ? nodes : nodes.slice(0, 8);
  const hosts = [
    with_commas(shown.map(node_link)),
    nodes.length > shown.length && ` and ${nodes.length - shown.length} more`,
  ];
  /** @type {(cause: Cause) => HTMLElement} */
  const cause_text = ({finding, cards}) => {
    const differ = cards.some(card => !card.findings.some(({message}) => message === finding.message));
    const names = [...cards]
      .sort((a, b) => a.number - b.number)
      .map(nodes.length === 1 ? card_link : card => /** @type {Child} */ (card.name));
    const where = nodes.length > 1 && cards.length > 2 ? `${cards.length} GPUs each` : with_commas(names);
    return finding_text(
      finding,
      cards.length > 0 && h('strong', {}, where, ' '),
      differ ? `On ${cards[0].name}, the worst: ` : '',
    );
  };
  return h(
    'li',
    {class: nodes.length > 1 ? 'many' : 'one'},
    badge(causes[0].finding.severity),
    h('h3', {}, nodes.length > 0 ? hosts : group_heading(causes[0].finding)),
    h('div', {}, causes.map(cause_text)),
  );
}

/** @type {(fleet: Fleet) => Child} */
function actions_view(fleet) {
  const entries = entries_of(fleet);
  const troubled = fleet.nodes.filter(node => node.verdict !== 'pass' && causes_of(node, fleet).length > 0).length;
  const groups = fleet.findings.filter(({group, severity}) => group && severity !== 'note').length;
  const subjects = [troubled > 0 && counted(troubled, 'node'), groups > 0 && counted(groups, 'group')].filter(Boolean);
  const title =
    subjects.length > 0 ? `${subjects.join(' and ')} to act on` : entries.length > 0 ? 'Findings' : 'Nothing to act on';
  const by_code = grouped(
    entries.flatMap(({nodes, causes}) => nodes.flatMap(() => causes)),
    ({finding}) => finding.code,
  );
  /** @type {(code: string) => void} */
  const show_on_map = code => {
    choose({...no_filters, finding: code});
    jump_to('map');
  };
  const list = h('ol', {class: 'entries'});
  const first = 5;
  return [
    h('h2', {tabindex: -1}, title),
    entries.length === 0 && quiet('There is no finding on any node or card.'),
    entries.length > first &&
      h(
        'p',
        {class: 'tallies'},
        [...by_code].map(([code, causes]) =>
          button([h('code', {}, code), ` ${counted(causes.length, 'node')}`], () => show_on_map(code)),
        ),
      ),
    list,
    paged(list, entries, first, entry_item),
  ];
}

/**
 * On a node's or a card's own page.
 * @type {(findings: Finding[], where?: Child) => Child}
 */
const findings_list = (findings, where) =>
  findings.length > 0 &&
  h(
    'ol',
    {class: 'entries own'},
    findings.map(finding => h('li', {}, badge(finding.severity), finding_text(finding, where))),
  );
