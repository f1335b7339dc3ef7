// The fleet map. A node is a column and a slot is a row, so a hot rack is a block and a bad slot a line.

/**
 * @typedef {{depth?: number, short: string, text: string}} Shade `depth` is from 0 to 1, the darker the worse.
 * @typedef {{shades: Map<Card, Shade>, light: string, dark: string, meaning: string}} Colouring
 */

const shade_count = 8;
// Narrow, so that a loss of a few percent shows although some card has lost three quarters.
const shaded_loss = 0.16;
const shaded_degrees = 24;

/** @type {(fleet: Fleet, test: TestResults) => Colouring} */
function by_share(fleet, test) {
  const readings = readings_of(test, fleet.cards);
  const sound = readings.filter(reading => !reading.excluded);
  const rated = sound.every(reading => reading.peak);
  const reference = rated ? 'peak' : 'the median of its peers';
  const shares = sound.map(reading => share_of(reading, rated ? reading.peak : reading.peer_median));
  const top = quantile(shares, 0.9) ?? 1;
  /** @type {Map<Card, Shade>} */
  const shades = new Map(
    readings.map(({card, excluded}) => [card, {short: '', text: `${test.name} does not count: ${excluded}`}]),
  );
  sound.forEach(({card, value, unit}, i) => {
    const share = shares[i];
    shades.set(card, {
      depth: share && (1 - share / top) / shaded_loss,
      short: percent(share, 0),
      text: `${test.name} ${figure(value, unit)}${share ? `, ${percent(share)} of ${reference}` : ''}`,
    });
  });
  return {
    shades,
    light: percent(top, 0),
    dark: `${percent(top * (1 - shaded_loss), 0)} or less`,
    meaning: `${test.name} as a share of ${reference}`,
  };
}

/** @type {(fleet: Fleet) => Colouring} */
function by_temperature(fleet) {
  /** @type {Map<Card, number>} */
  const hottest = new Map();
  for (const test of fleet.tests) {
    for (const {card, temp_c} of readings_of(test, fleet.cards)) {
      if (temp_c !== undefined) hottest.set(card, Math.max(temp_c, hottest.get(card) ?? temp_c));
    }
  }
  const cool = quantile([...hottest.values()], 0.1) ?? 0;
  const shades = new Map(
    [...hottest].map(([card, temp_c]) => [
      card,
      {depth: (temp_c - cool) / shaded_degrees, short: fixed(temp_c, 0, '°'), text: fixed(temp_c, 0, ' °C')},
    ]),
  );
  return {
    shades,
    light: fixed(cool, 0, ' °C'),
    dark: fixed(cool + shaded_degrees, 0, ' °C or more'),
    meaning: 'The highest temperature in any test',
  };
}

/** @type {(fleet: Fleet) => string[][]} */
function colour_options(fleet) {
  const has_temperature = fleet.tests.some(test => readings_of(test, fleet.cards).some(({temp_c}) => temp_c));
  return [
    ['', 'verdict'],
    ...(has_temperature ? [['°C', 'temperature']] : []),
    ...speed_tests(fleet).map(({name}) => [name]),
  ];
}

/** @type {(shade: Shade|undefined) => string} */
function shade_style(shade) {
  if (shade?.depth === undefined) return 'blank';
  return `shade${Math.max(0, Math.min(shade_count - 1, Math.floor(shade.depth * shade_count)))}`;
}

/** @type {(colouring: Omit<Colouring, 'shades'>|undefined) => HTMLElement} */
function map_legend(colouring) {
  /** @type {(style: string, text: string) => HTMLElement} */
  const key = (style, text) => h('span', {}, h('span', {class: `cell ${style}`}), text);
  const ramp = Array.from({length: shade_count}, (_, i) => h('span', {class: `cell shade${i}`}));
  return h(
    'p',
    {class: 'legend'},
    colouring && [
      h('span', {class: 'ramp'}, `${colouring.meaning}: ${colouring.light}`, h('span', {}, ramp), colouring.dark),
      key('blank', 'no figure'),
    ],
    !colouring && key('pass', 'pass'),
    key('warn', 'warn'),
    key('fail', 'fail'),
    key('untested', 'untested'),
    key('missing', 'missing'),
  );
}

/**
 * By index, unless cards share one, as MIG slices do.
 * @type {(node: FleetNode) => (Card|undefined)[]}
 */
function slots_of(node) {
  const slots = [];
  for (const card of node.gpus) {
    if (card.index === undefined || card.index >= 64 || slots[card.index]) return node.gpus;
    slots[card.index] = card;
  }
  return slots;
}

/** @type {(fleet: Fleet, chosen: Chosen, colour: string, kind: string) => Child} */
function map_view(fleet, {nodes, cards}, colour, kind) {
  if (nodes.length === 0)
    return quiet(fleet.nodes.length > 0 ? 'No node matches the filters.' : 'No node has reported.');
  const test = speed_tests(fleet).find(({name}) => name === colour);
  const colouring = test ? by_share(fleet, test) : colour === '°C' ? by_temperature(fleet) : undefined;
  const size = size_for(nodes);
  const wanted = new Set(cards);

  /** @type {(owner: Judged, href: string, name: string, style: string, shade?: Shade) => HTMLElement} */
  const cell = (owner, href, name, style, shade) =>
    h(
      'a',
      {
        href,
        tabindex: -1,
        class: `cell ${owner.verdict} ${style}`,
        'aria-label': [`${name}: ${owner.verdict}`, codes_of(owner), shade?.text].filter(Boolean).join(' · '),
      },
      size.name === 'large' && shade?.short,
    );
  /** @type {(card: Card|undefined) => HTMLElement|undefined} */
  const card_cell = card => {
    const shade = card && colouring?.shades.get(card);
    return (
      card &&
      cell(
        card,
        card_address(card),
        place_of(card),
        `${colouring ? shade_style(shade) : ''} ${wanted.has(card) ? '' : 'faded'}`,
        shade,
      )
    );
  };
  return [
    map_legend(colouring),
    grid_view(fleet, nodes, kind, {
      column: node => [cell(node, node_address(node), node.host, 'node'), ...Array.from(slots_of(node), card_cell)],
      least_rows: node => most([0, ...node.findings.map(finding => finding.expected_gpus)]),
      label: 'Nodes and cards',
      hint: 'Click a node or a card to open it, or use the arrow keys and Enter.',
      readout: 'readout',
    }),
  ];
}
