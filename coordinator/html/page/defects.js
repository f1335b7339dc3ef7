// Defects on a card's or a node's own page. The list itself is part of the document.

/** @type {(attribute: 'host'|'uuid', value: string) => Child} */
function defects_view(attribute, value) {
  const items = [...document.querySelectorAll('#defects li[data-defect]')]
    .filter(item => item.getAttribute(`data-${attribute}`) === value)
    .map(item => item.cloneNode(true));
  return items.length > 0 && section('own-defects', 'Its defects', h('ol', {class: 'entries own'}, items));
}

/**
 * The fleet view's own figures are the latest, and may be those of a later pass.
 * @type {(fleet: Fleet, owner: Judged, address: string) => Child}
 */
function evidence_view(fleet, owner, address) {
  const shown = owner.findings.flatMap(finding => {
    const {readings = []} = fleet.evidence.find(({id}) => id === finding.defect) ?? {};
    return readings.length > 0 ? [{finding, readings}] : [];
  });
  return (
    shown.length > 0 &&
    section(
      'evidence',
      `The run that showed it${fleet.run.simulated ? ' (simulated)' : ''}`,
      shown.map(({finding, readings}) => [
        h('p', {}, `${finding.defect}, in run `, run_link(finding.run, address), ':'),
        results_table({findings: [finding], coverage: []}, readings),
      ]),
    )
  );
}
