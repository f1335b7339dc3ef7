import assert from 'node:assert/strict';

import {assert_has, cell, page_test, sandbox, suite} from './fixture.mjs';
import {fault, nodes} from './sandbox.mjs';

await suite(async () => {
  sandbox.write(
    'fleet.toml',
    [
      nodes('gpu[01-24]', 8, 'NVIDIA B200', 'ports = 8'),
      fault('gpu03', 'slow_network', `port = 5\nloss = 0.5\ncause = 'hidden'`),
      fault('gpu20', 'slow_network', 'port = 2\nloss = 1'),
      fault('gpu[07-12]', 'slow_network', `cause = 'uplink'`),
    ].join(''),
  );
  sandbox.write('leaves.csv', 'host,leaf\ngpu[01-06],<b>one</b>\ngpu[07-12],two\ngpu[13-18],three\ngpu[19-24],four\n');
  sandbox.run('fleetpeak run --simulate fleet.toml --suite fabric --topology leaves.csv --format html -o page.html', 1);
  const url = sandbox.url('page.html');
  const labels = (tab, selector) =>
    tab.call(each => [...document.querySelectorAll(each)].map(one => one.getAttribute('aria-label')), selector);

  await page_test('the map of nodes by rails has every rail, and marks the slow and the dead one', async tab => {
    await tab.open(url);
    assert_has(await tab.text('#fabric h2'), 'simulated');
    assert.equal((await labels(tab, '#fabric .map a:not(.node)')).length, 24 * 8);
    assert_has((await labels(tab, `${cell('gpu03 rail 5')}.fail`))[0], 'mlx5_5:1', '24.', 'slow_network');
    assert_has((await labels(tab, `${cell('gpu20 rail 2')}.fail`))[0], 'down');
    assert.equal((await labels(tab, `${cell('gpu03 rail 4')}.pass`)).length, 1);
  });

  await page_test('the maps name the groups as text, and the one at fault', async tab => {
    await tab.open(url);
    assert_has((await tab.texts('#fabric .places span')).join('|'), '<b>one</b>', 'two: slow_network');
    assert.ok((await tab.texts('.places span.fail')).length >= 2);
    assert_has(await tab.text('#actions'), 'two', 'uplinks');
  });

  await page_test('each operation has a curve against the size of its messages', async tab => {
    await tab.open(url);
    const charts = (await tab.texts('#fabric figure')).join('|');
    assert_has(charts, 'nccl_node', 'nccl_job', 'Message size', 'all_reduce', 'reduce_scatter', '1 GiB');
  });

  await page_test('a rail leads to its node, with its partners and its path', async tab => {
    await tab.open(url);
    await tab.click(cell('gpu03 rail 5'));
    await tab.until(() => document.querySelector('#node-fabric') !== null);
    assert_has(await tab.text('#node-fabric'), '2.28.9', 'mlx5_5:1', 'gpu04', 'IB with GPUDirect');
  });
});
