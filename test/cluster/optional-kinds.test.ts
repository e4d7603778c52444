import assert from 'node:assert/strict';
import { DeviceClass } from '../../crds/kubernetes.js';
import { readCluster } from '../../operator/cli/read/live-cluster.js';
import { systemClock } from '../../operator/sdk/clock.js';
import { connect, defineKind, Operator } from '../../operator/sdk/index.js';
import { snapshotKinds } from '../../operator/snapshot/kinds/index.js';
import { createAccount, grant } from '../../operator/testing/account.js';
import { eventually, useControlPlane } from '../support/control-plane.js';

describe('an optional kind', () => {
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const Absent = defineKind({
    group: 'absent.example',
    version: 'v1',
    kind: 'Absent',
    plural: 'absents',
    namespaced: false,
  });
  let admin, client, account;
  const allow = (...kinds) => {
    const cluster = kinds.map(({ group, plural }) => ({
      apiGroups: [group],
      resources: [plural],
      verbs: ['list', 'watch'],
    }));
    return grant(admin, account.name, { cluster, namespaces: {} });
  };
  before(async () => {
    admin = await connect({ kubeconfig: plane().kubeconfig });
    account = await eventually(() => createAccount({ plane: plane(), client: admin }));
    client = await connect({ kubeconfig: account.kubeconfig });
    await admin.create(DeviceClass, { metadata: { name: 'gpu' }, spec: {} });
  });
  after(() => [admin, client].forEach((it) => it?.close()));

  it('is empty while it is not served or is forbidden, and fills once it is allowed', async () => {
    await allow(Absent);
    const warned = [];
    const log = {
      debug() {},
      info() {},
      warn: (_, message) => warned.push(message),
      error() {},
      child: () => log,
    };
    // The minute between tries becomes a tenth of a second.
    const { sleep } = systemClock;
    systemClock.sleep = (ms, signal) => sleep(Math.min(ms, 100), signal);
    const operator = new Operator({ name: 'limited', client, log });
    const caches = [Absent, DeviceClass].map((kind) => operator.cache(kind, { optional: true }));
    const stopping = new AbortController();
    const running = operator.run(stopping.signal);
    try {
      await operator.ready;
      assert.deepEqual(
        caches.flatMap((cache) => cache.list()),
        [],
      );
      await allow(DeviceClass, Absent);
      await eventually(() => assert.ok(caches[1].get('gpu')));
      assert.deepEqual(warned, ['Going on without an optional kind']);
    } finally {
      systemClock.sleep = sleep;
      stopping.abort();
      await running;
    }
  });

  it('does not keep a command from reading the cluster', async () => {
    await allow(...snapshotKinds.flatMap(({ kind, optional }) => (optional ? [] : kind)));
    const { cluster, warnings } = await readCluster(client, 'default');
    assert.ok(cluster.namespaces.has('default'));
    assert.match(
      warnings[0].message,
      /may not list clusterpolicies, deviceclasses, jobs, podgroups, podtemplates, .* statefulsets,/,
    );
  });
});
