import assert from 'node:assert/strict';

import {assert_has, card_fragment, cell, page_test, sandbox, suite} from './fixture.mjs';
import {fault, nodes} from './sandbox.mjs';

await suite(async () => {
  sandbox.write('healthy.toml', nodes('gpu[1-4]', 4));
  sandbox.write(
    'FLEET.toml',
    nodes('gpu[1-4]', 4) +
      fault('gpu2', 'thermal_throttle', 'gpu = 1\nloss = 0.2') +
      fault('gpu3', 'slow_sm', 'gpu = 3\nloss = 0.5') +
      fault('gpu4', 'wrong_result', `gpu = 0\ntests = 'fp32'`),
  );
  sandbox.run('for run in 1 2; do fleetpeak run --simulate healthy.toml --suite health; done');
  sandbox.run('fleetpeak run --simulate FLEET.toml --suite health --format html -o page.html', 1);
  const report = JSON.parse(sandbox.run('fleetpeak report --format json | tee report.json'));
  const [node, hot] = [report.nodes[1], report.nodes[1].gpus[1]];
  const page_of = (at, index, file = 'page.html') =>
    sandbox.url(file, card_fragment(report.nodes[at], report.nodes[at].gpus[index]));

  await page_test('a click on a failed card shows its cause, and the back button the overview', async tab => {
    await tab.open(sandbox.url('page.html'));
    await tab.click(cell('gpu2 GPU 1'));
    await tab.shows('#sheet h1');
    assert_has(await tab.text('#sheet .entries'), 'thermal_throttle', hot.findings[0].message, hot.findings[0].action);
    assert.equal(await tab.call(() => location.href), page_of(1, 1));
    await tab.call(() => history.back());
    await tab.shows('#fleet:not([hidden])');
    assert.equal(await tab.text('#sheet'), '');
  });

  await page_test('its link opens it, with every result and what a return form asks for', async tab => {
    await tab.open(page_of(1, 1));
    assert_has(await tab.text('#return-form'), hot.serial, hot.uuid, hot.pci_bus_id, hot.vbios, node.driver);
    const rows = (await tab.texts('#results tbody tr')).map(row => row.split('\t'));
    assert.deepEqual(
      rows.map(([test]) => test),
      hot.results.map(({test}) => test),
    );
    for (const [i, {value, screening}] of hot.results.entries())
      assert.ok(screening ? rows[i][1] === '' : Math.abs(rows[i][1] / value - 1) < 0.006, rows[i].join());
    assert_has(await tab.text('#results'), 'tensor_fp4', 'the chip has no such pipe');
    assert.equal((await tab.texts('#soak figure')).length, 5);
    assert_has(await tab.text('#soak'), 'tensor_bf16+dram, TFLOP/s');
    assert_has(await tab.text('#roofline svg'), 'sweep_fp32', 'tensor_fp8 and tensor_int8');
    assert.deepEqual(await tab.texts('#sms'), []);
  });

  await page_test('its screen has the units, the miscounts and the whole seed, and is among no speeds', async tab => {
    sandbox.write('unit.toml', nodes('gpu1', 2) + fault('gpu1', 'wrong_result', `gpu = 1\nunit = 'sine'`));
    const flags = '--simulate unit.toml --db unit.db --only fp32,screen --seed fffffffffffffffd';
    sandbox.run(`fleetpeak run ${flags} --format html -o screen.html`, 1);
    const [host] = JSON.parse(sandbox.run('fleetpeak report --db unit.db --format json; true')).nodes;
    const {launch} = host.gpus[1].results[1].screening.miscounts[0];
    await tab.open(sandbox.url('screen.html', card_fragment(host, host.gpus[1])));
    assert_has(await tab.text('#screen'), 'with seed fffffffffffffffd', 'exponential', launch.seed, '10 of 10 repeats');
    assert_has(await tab.text('#return-form pre'), `${host.gpus[1].uuid} fleetpeak run --replay sine:${launch.seed}`);
    await tab.open(sandbox.url('screen.html'));
    assert.deepEqual(await tab.texts('#figures [data-test]'), ['fp32']);
  });

  await page_test('its command reproduces the finding', async tab => {
    await tab.open(page_of(3, 0));
    const command = await tab.text('#return-form pre');
    assert.equal(command, 'fleetpeak run --suite health --only fp32 --simulate FLEET.toml');
    assert_has(sandbox.run(`${command} --db :memory:`, 1), 'gpu4 GPU 0: wrong_result');
  });

  await page_test('an inspection shows its readings, what it could not read, and how to repeat it', async tab => {
    sandbox.write('FLEET.toml', nodes('gpu1', 2, undefined, 'ports = 4') + fault('gpu1', 'needs_reset', 'gpu = 1'));
    sandbox.run('fleetpeak run --simulate FLEET.toml --suite inspect --db :memory: --format html -o live.html', 1);
    await tab.open(sandbox.url('live.html', '#node=gpu1'), '#inspection');
    assert.equal((await tab.texts('#inspection tbody tr')).length, 6);
    assert.deepEqual(await tab.texts('#node-results'), []);
    assert.equal(await tab.text('#sheet pre'), 'fleetpeak run --suite inspect --simulate FLEET.toml');

    sandbox.write('a.log', '[1.000000] NVRM: Xid (PCI:0000:19:00): 79, pid=1, GPU has fallen off the bus.\n');
    sandbox.write('b.log', '[1.000000] Linux version 6.8.0\n');
    sandbox.run('fleetpeak judge a.log b.log --host gpu7 --format html -o recorded.html', 1);
    await tab.open(sandbox.url('recorded.html', '#node=gpu7'), '#inspection');
    assert_has(await tab.text('#inspection'), "Could not read the cards' state");
    assert_has(sandbox.run(await tab.text('#sheet pre'), 1), 'gpu7', 'Xid 79');
  });

  await page_test('an SM that is slow or wrong is named', async tab => {
    const result = (at, index) => report.nodes[at].gpus[index].results.find(({test}) => test === 'fp32');
    await tab.open(page_of(2, 3));
    assert_has(await tab.text('#sms'), `SM ${result(2, 3).sms.outliers[0].sm} does 50.0%`);
    await tab.open(page_of(3, 0), '#sms .mark.fail');
    assert_has(await tab.text('#sms'), `Wrong answers on SM ${result(3, 0).wrong_sms[0]}`);
  });

  await page_test('its history comes from the store, and without one it says where to look', async tab => {
    await tab.open(page_of(1, 1));
    assert.deepEqual(await tab.texts('#history .badge'), ['PASS', 'PASS', 'FAIL']);
    const [, before, now] = (await tab.text('#history figcaption')).match(/From (\S+) to (\S+)/);
    assert.ok(Math.abs(now / before - 0.8) < 0.04, `${before} to ${now}`);
    sandbox.run('fleetpeak judge report.json --format html -o judged.html', 1);
    await tab.open(page_of(1, 1, 'judged.html'), '#history pre');
    assert_has(await tab.text('#history'), hot.past[0].run, `fleetpeak history ${hot.uuid}`);
  });

  await page_test('a link to a card that is not there says so', async tab => {
    await tab.open(sandbox.url('page.html', '#node=gpu1&card=%E0%A4%A'));
    assert_has(await tab.text('#sheet'), 'This report has no card');
  });

  await page_test(
    'in a large fleet a card with a finding keeps every detail, and the others say what they lack',
    async tab => {
      sandbox.write('large.toml', nodes('n[1-17]', 64) + fault('n9', 'thermal_throttle', 'gpu = 2\nloss = 0.2'));
      sandbox.run(
        'fleetpeak run --simulate large.toml --only sustained --duration 25 --db large.db --format html -o large.html',
        1,
      );
      await tab.open(sandbox.url('large.html'));
      for (const [name, windows, whole] of [
        // Two more windows load the memory too, and have a chart of their own.
        ['n9 GPU 2', 23, true],
        ['n9 GPU 3', 16, false],
      ]) {
        await tab.click(cell(name));
        await tab.shows('#soak');
        assert.equal(
          await tab.call(() => document.querySelector('#soak .series').getAttribute('d').split('L').length),
          windows,
        );
        assert.equal((await tab.text('#results')).includes('rounded figures'), !whole);
        assert.equal((await tab.texts('#history .badge')).length, whole ? 1 : 0);
        await tab.click('#jumps a');
        await tab.shows('#fleet:not([hidden])');
      }
    },
  );

  await page_test('figures from another tool are not called simulated, and a shorter time is better', async tab => {
    const rows = [...Array(12).keys()].map(i => `n${i},0,Some Card,step,${i === 7 ? 15 : 10 + i / 100},ms\n`);
    sandbox.write('times.csv', `host,gpu,model,test,value,unit\n${rows.join('')}`);
    sandbox.run('fleetpeak judge times.csv --format html -o times.html', 1);
    await tab.open(sandbox.url('times.html', '#colour=step'));
    assert.doesNotMatch(await tab.text('body'), /simulated/i);
    assert.deepEqual(await tab.texts('.map .shade7'), ['67%']);
    await tab.click(cell('n7 GPU 0'));
    await tab.shows('#return-form');
    assert_has(await tab.text('#return-form'), 'Serial\nnot reported');
    assert_has(sandbox.run(await tab.text('#return-form pre'), 1), 'n7 GPU 0: slow');
  });

  await page_test('results of whole nodes show in the overview and on the node’s page', async tab => {
    const scoped = structuredClone(report);
    scoped.run.tests.push({name: 'bus', seconds: 1, scope: 'node'});
    for (const each of scoped.nodes) {
      each.results = [{test: 'bus', value: each.host === 'gpu3' ? 6 : 12, unit: 'GB/s', verified: true, remark: '<b>'}];
    }
    sandbox.write('scoped.json', JSON.stringify(scoped));
    sandbox.run('fleetpeak judge scoped.json --format html -o scoped.html', 1);
    await tab.open(sandbox.url('scoped.html'));
    assert.equal((await tab.texts('#node-tests tbody tr'))[0], 'gpu3\tbus\t6.00 GB/s\t50.0%\t<b>');
    await tab.click('#node-tests tbody a');
    await tab.shows('#node-results');
    assert_has(await tab.text('#node-results .flagged.fail'), 'bus');
  });
});
