import assert from 'node:assert/strict';
import {test} from 'node:test';

import {assert_has, cell, page_test, sandbox, suite} from './fixture.mjs';
import {fault, nodes} from './sandbox.mjs';

const basic = credentials => `Basic ${Buffer.from(credentials).toString('base64')}`;

await suite(async () => {
  sandbox.write('token', 's3:cret');
  const {address, http} = await sandbox.start_coordinator('--db fleet.db --token-file token');
  const remote = `--coordinator ${address} --token-file token`;
  const ask = (path, authorization, method = 'GET') =>
    fetch(http + path, {method, headers: authorization ? {authorization} : {}});

  /** Answers the browser's prompt as a user would. */
  async function sign_in(tab) {
    await tab.send('Fetch.enable', {handleAuthRequests: true});
    tab.on('Fetch.requestPaused', ({requestId}) => tab.send('Fetch.continueRequest', {requestId}));
    tab.on('Fetch.authRequired', ({requestId}) =>
      tab.send('Fetch.continueWithAuth', {
        requestId,
        authChallengeResponse: {response: 'ProvideCredentials', username: 'anyone', password: 's3:cret'},
      }),
    );
  }

  await page_test('a fleet of no nodes is not a pass', async tab => {
    await sign_in(tab);
    await tab.open(http);
    assert.equal(await tab.text('#verdict'), 'UNTESTED');
    assert_has(await tab.text('#actions'), 'No node reported');
  });

  sandbox.write('sick.toml', nodes('gpu[1-3]', 4) + fault('gpu2', 'wrong_result', 'gpu = 1'));
  sandbox.write('suite.toml', `name = '<i>mine</i>'\ntests = ['fp32']`);
  sandbox.write('well.toml', nodes('gpu[1-3]', 4));
  const sweep = (flags, status) =>
    JSON.parse(sandbox.run(`fleetpeak run ${flags} ${remote} --format json`, status)).run.id;
  const first = sweep('--simulate sick.toml --suite health', 1);
  const second = sweep('--simulate well.toml --suite suite.toml', 0);

  await test('every page needs the token, as a bearer token or as a password', async () => {
    const wrong = [
      undefined,
      'Bearer other',
      basic('a:other'),
      basic('s3:cret'),
      basic('a:s3:cre'),
      basic('a:'),
      'Basic',
      'Basic ?!*',
    ];
    for (const path of ['/', '/runs', `/runs/${first}`, '/fleet.json', '/defects.json', '/state', '/metrics']) {
      for (const authorization of wrong)
        assert.equal((await ask(path, authorization)).status, 401, `${path} ${authorization}`);
      for (const authorization of ['Bearer s3:cret', basic(':s3:cret'), basic('a:s3:cret'), basic('ab:s3:cret')]) {
        assert.equal((await ask(path, authorization)).status, 200, `${path} ${authorization}`);
      }
      assert.equal((await ask(path, 'Bearer s3:cret', 'DELETE')).status, 405);
    }
  });

  await test('an unknown run is not found, and nothing of the request comes back', async () => {
    const answer = await ask('/runs/%3Cb%3E', 'Bearer s3:cret');
    assert.equal(answer.status, 404);
    assert.doesNotMatch(await answer.text(), /<b>|fleet\.db/);
  });

  await page_test(
    'the live fleet shows a failure that stands, and leads to the run that has its details',
    async tab => {
      await sign_in(tab);
      await tab.open(http);
      assert.equal(await tab.text('#verdict'), 'FAIL');
      assert_has(await tab.text('body'), 'SIMULATED', 'It has stood since');
      await tab.click(cell('gpu2 GPU 1'));
      await tab.shows('#details');
      assert.deepEqual(await tab.texts('#details a'), [second, first]);
      assert.deepEqual(await tab.texts('#history .badge'), ['FAIL', 'PASS']);
      assert_has(await tab.text('#evidence'), first, 'WRONG');
      assert.ok((await tab.texts('#evidence .flagged')).includes('fp32'));
      assert.ok(!(await tab.texts('#results .flagged')).includes('fp32'), 'its latest fp32 was right');
      await tab.click('#details a:last-of-type');
      await tab.shows('#soak');
      assert_has(await tab.text('#sheet header'), 'gpu2 GPU 1', first);
      assert.deepEqual(await tab.texts('#history .badge'), ['FAIL'], 'an old run has the history that led up to it');
      tab.requests.length = 0;
    },
  );

  await page_test('the runs are listed, the latest first, and each has a page', async tab => {
    await sign_in(tab);
    await tab.open(`${http}/runs?last=1`, 'table');
    assert.deepEqual(await tab.texts('td a'), [second]);
    assert_has(await tab.text('table'), '<i>mine</i>', 'SIMULATED');
    await tab.click('main p a');
    await tab.shows('.badge.fail');
    assert.deepEqual(await tab.texts('td a'), [second, first]);
    await tab.click('td a');
    await tab.shows('body.ready');
    assert.equal(await tab.text('#verdict'), 'PASS');
    assert_has(await tab.text('#standing'), '1 defect of its nodes stood open');
  });

  await page_test('the runs are filtered by host, and are in order of start', async tab => {
    sandbox.write('other.toml', nodes('other', 1));
    const away = 'fleetpeak run --simulate other.toml --timeout 4 --format json --coordinator';
    const kept = JSON.parse(sandbox.run(`${away} 127.0.0.1:1; sleep 1`)).run.id;
    const live = sweep('--simulate other.toml', 0);
    await sign_in(tab);
    await tab.open(`${http}/runs`, 'table');
    assert_has(await tab.text('table'), 'gpu[1-3]');
    await tab.click('input');
    await tab.send('Input.insertText', {text: 'other'});
    await tab.press('Enter');
    await tab.until(() => document.querySelectorAll('tbody tr').length === 2);
    assert.deepEqual(await tab.texts('td a'), [live, 'other', kept, 'other']);
  });

  await page_test('a file made from a coordinator has the history, and no link to it', async tab => {
    sandbox.run(`fleetpeak report ${remote} --format html -o fleet.html`, 1);
    await tab.open(sandbox.url('fleet.html'));
    await tab.click(cell('gpu2 GPU 1'));
    await tab.shows('#details');
    assert.deepEqual(await tab.texts('#history .badge'), ['FAIL', 'PASS']);
    assert.deepEqual(await tab.texts('#sheet a:not([href^="#"])'), []);
  });
});
