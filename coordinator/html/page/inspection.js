// What a node's inspections have read, and what they could not.

const inspection_test = 'inspect';

/** @type {(node: FleetNode) => Result[]} */
const measured_results = node => node.results.filter(({test}) => test !== inspection_test);

/** @type {(fabric: SwitchFabric) => string} */
function fabric_text({ready, error, unhealthy, misconfigured, degraded, recovering}) {
  if (!ready) return 'not joined';
  if (error || unhealthy || misconfigured) return 'faulty';
  return degraded || recovering ? 'degraded' : 'joined';
}

/** @type {(node: FleetNode, states: CardState[]) => Child} */
const card_states_table = (node, states) =>
  table(states, {
    Card: ({pci_bus_id}) => {
      const card = node.gpus.find(gpu => gpu.pci_bus_id === pci_bus_id);
      return card ? card_link(card) : pci_bus_id;
    },
    Was: ({busy}) => busy !== undefined && (busy ? 'busy' : 'idle'),
    '#°C': ({temp_c}) => fixed(temp_c),
    '#°C left': ({margin_c}) => fixed(margin_c),
    '#Remapped rows': ({counters}) => counters?.remapped_rows,
    '#Retired pages': ({counters}) => counters?.retired_pages,
    '#PCIe lanes': ({pcie_width}) => fixed(pcie_width),
    '#PCIe replays': ({counters}) => counters?.pcie_replays,
    Fabric: ({fabric}) => fabric && fabric_text(fabric),
  });

/** @type {(ports: PortState[]) => Child} */
const port_states_table = ports =>
  table(ports, {
    Port: ({name}) => name,
    State: ({up, state}) => (up ? 'up' : state),
    '#Gbit/s': ({up, gbit_per_s}) => up && figure(gbit_per_s),
    '#Times down': ({counters}) => counters?.link_downs,
    '#Symbol errors': ({counters}) => counters?.symbol_errors,
    Firmware: ({firmware}) => firmware,
  });

/** @type {(fleet: Fleet, node: FleetNode) => Child} */
function inspection_view({run}, node) {
  const first = node.inspections.filter(({stage}) => stage === 0);
  const unread = node.inspections.flatMap(inspection => inspection.unread);
  const parts = [
    card_states_table(
      node,
      first.flatMap(({cards}) => cards),
    ),
    port_states_table(first.flatMap(({ports}) => ports)),
    table(
      first.flatMap(({checks}) => checks),
      {'The site’s check': ({name}) => name, '#Exit status': ({status}) => fixed(status), Said: ({text}) => text},
    ),
    ...[...grouped(unread, ({reason}) => reason)].map(([reason, all]) =>
      quiet(`Could not read ${listed([...new Set(all.map(({what}) => what))])}: ${reason}`),
    ),
  ];
  return parts.some(Boolean) && section('inspection', `Inspection${run.simulated ? ' (simulated)' : ''}`, parts);
}
