import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { useFolders } from '../../support/cli.js';
import { alerts, alertsFile, needsOf, queries } from '../../support/monitoring.js';
import { findPrograms } from '../../support/programs.js';

describe('the alerts and the dashboard', () => {
  const cases = 'test/integration/monitoring/alerts.yaml';
  const folder = useFolders();
  let promtool: string;
  before(async function () {
    this.timeout(15 * 60_000);
    ({ promtool } = await findPrograms(['promtool']));
  });
  const passes = (...args) => {
    const { status, stdout, stderr } = spawnSync(promtool, args, { encoding: 'utf8' });
    assert.equal(status, 0, stdout + stderr);
  };

  it('pass promtool check rules', () => passes('check', 'rules', alertsFile));

  it('fire when they should, and only then', () => passes('test', 'rules', cases));

  it('have a case in which each alert fires, and a row in the docs', () => {
    const fired = parse(readFileSync(cases, 'utf8'))
      .tests.flatMap((test) => test.alert_rule_test)
      .filter((each) => each.exp_alerts)
      .map((each) => each.alertname);
    const names = alerts.map(({ alert }) => alert).sort();
    assert.deepEqual([...new Set(fired)].sort(), names);
    assert.deepEqual(
      readFileSync('docs/monitoring.md', 'utf8')
        .match(/(?<=^\| `)Poolwright\w+/gm)
        .sort(),
      names,
    );
  });

  it('hold only valid PromQL', () => {
    const rules = queries.map(({ expr }, index) => ({ record: `query:${index}`, expr }));
    const dir = folder({ 'rules.yaml': JSON.stringify({ groups: [{ name: 'all', rules }] }) });
    passes('check', 'rules', join(dir, 'rules.yaml'));
  });

  it('are read for every metric and label that they use', () => {
    const expr = 'max by (a, job) (rate(one{b=~"x{y"}[5m]) and on (c) two == 1) / sum(three) > 1e3';
    assert.deepEqual(needsOf({ expr, text: '{{d}} {{ $labels.e }} {{ $value }}' }), {
      metrics: ['one', 'two', 'three'],
      labels: ['a', 'c', 'b', 'd', 'e'],
    });
  });
});
