// What a kubelet does, asserted alike of simulated and of real machines. Only the way of staging differs.
import assert from 'node:assert/strict';
import { amountsOf, labels } from '../../crds/index.js';
import { LocalCloud, LocalMachine } from '../../operator/cloud/local/index.js';
import {
  exitAnnotation,
  failAnnotation,
  type Sandbox,
  type SandboxOptions,
  stopAnnotation,
} from '../../operator/sandbox/index.js';
import { connect, CSINode, Event, Job, Node, Operator, Pod } from '../../operator/sdk/index.js';
import { launchRequest, offering, templateSpec } from './launch.js';
import { useSandbox } from './control-plane.js';
import { busybox } from './objects/stories.js';
import { conditionOf, patience, until, useStories } from './operator.js';

const namespace = 'default';
const staticPod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'static', namespace: 'kube-system' },
  spec: { containers: [busybox('', { resources: { requests: { cpu: '600m' } } })] },
};
const critical = { priorityClassName: 'system-node-critical' };

/** What a pod does: `annotations` tell a simulated machine, and `spec` a real one. */
interface Behaviour {
  annotations?: Record<string, string>;
  spec?: object;
}
const runs = (script: string, more = {}) => ({ containers: [busybox(script, more)] });
const exits = (code: number, seconds: number): Behaviour => ({
  annotations: { [exitAnnotation]: `${code} after ${seconds}s` },
  spec: runs(`sleep ${seconds}; exit ${code}`),
});
/** A real pod is Ready only once its shell has set the trap. */
const onTerm = (stop: string, action: string): Behaviour => ({
  annotations: { [stopAnnotation]: stop },
  spec: runs(`trap '${action}' TERM; httpd -p 8080`, {
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 10 },
  }),
});
const diesOfTerm: Behaviour = { spec: onTerm('', 'exit 143').spec };
const ignoresTerm = onTerm('slow', '');
const exitsCleanly = onTerm('clean', 'exit 0');
const neverReady: Behaviour = {
  annotations: { [failAnnotation]: 'ready' },
  spec: runs('', { readinessProbe: { tcpSocket: { port: 1 } } }),
};
const failsInInit: Behaviour = {
  annotations: { [failAnnotation]: 'init' },
  spec: { initContainers: [busybox('exit 1', { name: 'init' })] },
};

/** By type: the status, and the reason if there is one. */
const conditionsOf = ({ status }) =>
  Object.fromEntries(
    (status.conditions ?? []).map((it) => [it.type, `${it.status} ${it.reason ?? ''}`.trim()]),
  );
const describeState = ({ running, waiting, terminated }: Record<string, never> = {}) =>
  running ? 'running' : terminated ? `${terminated.reason} ${terminated.exitCode}` : waiting?.reason;
const containerOf = ({ status }) => status.containerStatuses?.[0];
const secondsBetween = (from: string, to: string) => (Date.parse(to) - Date.parse(from)) / 1000;

/** All of a pod's status that the contract covers. */
function gist(pod) {
  const { ready, started, restartCount, state, lastState } = containerOf(pod) ?? {};
  const container = {
    ready,
    started,
    restartCount,
    state: describeState(state),
    last: describeState(lastState),
  };
  return { phase: pod.status.phase, reason: pod.status.reason, ...container, ...conditionsOf(pod) };
}
const serving = {
  ...{ phase: 'Running', reason: undefined, ready: true, started: true, restartCount: 0 },
  ...{ state: 'running', last: undefined, PodScheduled: 'True', PodReadyToStartContainers: 'True' },
  ...{ Initialized: 'True', ContainersReady: 'True', Ready: 'True' },
};
const unready = (reason = 'ContainersNotReady') => ({
  ...serving,
  ...{ ready: false, ContainersReady: `False ${reason}`, Ready: `False ${reason}` },
});
const down = (state: string, reason?: string) => ({ ...unready(reason), started: false, state });
const failed = (code: number) => ({
  ...down(`Error ${code}`, 'PodFailed'),
  ...{ phase: 'Failed', PodReadyToStartContainers: 'False' },
});
const succeeded = {
  ...down('Completed 0', 'PodCompleted'),
  ...{ phase: 'Succeeded', PodReadyToStartContainers: 'False', Initialized: 'True PodCompleted' },
};
const healthy = {
  MemoryPressure: 'False KubeletHasSufficientMemory',
  DiskPressure: 'False KubeletHasNoDiskPressure',
  PIDPressure: 'False KubeletHasSufficientPID',
  Ready: 'True KubeletReady',
};

/** The body of a `describe`. Gives its sandbox. */
export function kubeletContract(options: Omit<SandboxOptions, 'dir'>): () => Sandbox {
  const isReal = options.machines === 'real';
  /** Every version of every pod, by name, as some states last only a moment. */
  const versions = new Map<string, Pod[]>();
  const removed = new Set<string | undefined>();
  const stopping = new AbortController();
  let watching: Promise<unknown> | undefined;
  let main: string;
  // Declared first, so that the watch ends before its cluster does.
  after(async () => {
    stopping.abort();
    await watching;
  });
  const sandbox = useSandbox(options);
  const client = () => sandbox().client;

  async function launch(claim: string, userData = '', more = {}) {
    const request = launchRequest(claim, {
      offerings: [offering('general.small')],
      template: templateSpec({ userData: `bootSeconds: 0\n${userData}` }),
      ...more,
    });
    const { machine } = await new LocalCloud({ client: client() }).launch(request, stopping.signal);
    const name = machine!.providerID.split('/').at(-1)!;
    await nodeShows(name, healthy, []);
    return name;
  }
  const setFault = (name: string, fault: string | null) =>
    client().patch(LocalMachine, name, { spec: { fault: fault as never } });
  /** `taints` are Kubernetes' own that bar scheduling. It adds those that evict at a limited rate. */
  const nodeShows = (name: string, conditions: object, taints: string[]) =>
    until(async () => {
      const node = (await client().get(Node, name))!;
      const own = (node.spec?.taints ?? [])
        .filter(({ key, effect }) => key.startsWith('node.kubernetes.io/') && effect === 'NoSchedule')
        .map(({ key }) => key.split('/')[1]);
      assert.deepEqual([conditionsOf(node), own], [conditions, taints]);
      return node;
    });

  const podTemplate = (nodeName: string, behaviour: Behaviour, spec: object) => ({
    metadata: { annotations: isReal ? {} : behaviour.annotations },
    spec: { nodeName, containers: [busybox()], ...spec, ...(isReal && behaviour.spec) },
  });
  function createPod(name: string, nodeName: string, behaviour: Behaviour = {}, more = {}) {
    const { metadata, spec } = podTemplate(nodeName, behaviour, more);
    return client().create(Pod, { metadata: { ...metadata, name, namespace }, spec });
  }
  const latest = (name: string) => versions.get(name)!.at(-1)!;
  const shows = (name: string, expected: object) =>
    until(() => (assert.deepEqual(gist(latest(name)), expected), latest(name)));
  const onceShowed = (name: string, test: (pod: Pod) => boolean) =>
    until(() => versions.get(name)?.find(test) ?? assert.fail(JSON.stringify(versions.get(name)?.map(gist))));
  async function startPod(...args: Parameters<typeof createPod>) {
    await createPod(...args);
    return shows(args[0], serving);
  }
  /** Gives its last version. */
  async function gone({ metadata: { name, uid } }: Pod) {
    await until(() => removed.has(uid));
    return versions.get(name)!.findLast(({ metadata }) => metadata.uid === uid)!;
  }
  async function refusal(...args: Parameters<typeof createPod>) {
    await createPod(...args);
    const { status } = await onceShowed(args[0], (pod) => pod.status?.phase !== 'Pending');
    assert.deepEqual([status?.phase, status?.containerStatuses], ['Failed', undefined]);
    return `${status?.reason}: ${status?.message?.trim()}`;
  }

  before(async function () {
    this.timeout(patience);
    const watcher = new Operator({
      name: 'watcher',
      client: await connect({ kubeconfig: sandbox().kubeconfig }),
    });
    watcher.cache(Pod).onChange((before, after) => {
      const pod = (after ?? before) as Pod;
      versions.set(pod.metadata.name, [...(versions.get(pod.metadata.name) ?? []), pod]);
      if (before && before.metadata.uid !== after?.metadata.uid) removed.add(before.metadata.uid);
    });
    watching = watcher.run(stopping.signal).finally(() => watcher.client.close());
    await watcher.ready;
    const script = `cat >/var/manifests/static.json <<'END'\n${JSON.stringify(staticPod)}\nEND`;
    main = await launch('main', isReal ? `script: ${JSON.stringify(script)}` : 'staticPod: cpu=600m', {
      labels: { team: 'a', 'node-role.kubernetes.io/worker': '' },
      taints: [{ key: 'dedicated', value: 'a', effect: 'NoSchedule' }],
    });
  });
  const story = useStories();

  story('registers with its taints, and with only the labels that a kubelet may set', async () => {
    const node = await until(async () => {
      const node = await client().get(Node, main);
      assert.ok(node?.metadata.labels?.[labels.ebsZone]);
      return node;
    });
    assert.deepEqual(node.metadata.labels, {
      team: 'a',
      [labels.hostname]: main,
      [labels.arch]: 'amd64',
      [labels.os]: 'linux',
      [labels.instanceType]: 'general.small',
      [labels.region]: 'local',
      [labels.zone]: 'local-a',
      [labels.ebsZone]: 'local-a',
      [labels.legacyRegion]: 'local',
      [labels.legacyZone]: 'local-a',
      'beta.kubernetes.io/arch': 'amd64',
      'beta.kubernetes.io/os': 'linux',
      'beta.kubernetes.io/instance-type': 'general.small',
    });
    assert.equal(node.spec?.providerID, `local:///local-a/${main}`);
    assert.deepEqual(node.spec.taints, [{ key: 'dedicated', value: 'a', effect: 'NoSchedule' }]);
    const driver = { name: 'ebs.csi.aws.com', nodeID: main, topologyKeys: [labels.ebsZone] };
    await until(async () =>
      assert.deepEqual((await client().get(CSINode, main))?.spec.drivers, [
        { ...driver, allocatable: { count: 25 } },
      ]),
    );
  });

  story('reports the capacity and allocatable that were planned, less what a file system keeps', async () => {
    const [node, machine] = [await client().get(Node, main), await client().get(LocalMachine, main)];
    for (const field of ['capacity', 'allocatable']) {
      const { 'ephemeral-storage': storage, ...rest } = amountsOf(node!.status![field]);
      const { 'ephemeral-storage': planned, ...restPlanned } = machine!.spec[field];
      assert.deepEqual(rest, restPlanned);
      assert.ok(storage <= planned && storage > 0.99 * planned, `${field}: ${storage} of ${planned}`);
    }
  });

  story('keeps a pod unready while its probe fails or its readiness gate is shut', async () => {
    await createPod('probed', main, neverReady);
    await createPod('gated', main, {}, { readinessGates: [{ conditionType: 'example.com/open' }] });
    await shows('probed', unready());
    await shows('gated', { ...serving, Ready: 'False ReadinessGatesNotReady' });
  });

  story('restarts a container that exits: at once, and then with a back-off that doubles', async () => {
    await createPod('crashing', main, exits(3, 2));
    const last = 'Error 3';
    const isIn = (state: string, count: number) => (pod) =>
      gist(pod).state === state && gist(pod).restartCount >= count;

    assert.equal(gist(await onceShowed('crashing', isIn(last, 0))).phase, 'Running');
    const waiting = await onceShowed('crashing', isIn('CrashLoopBackOff', 1));
    const { restartCount, state } = containerOf(waiting);
    assert.deepEqual(gist(waiting), { ...down('CrashLoopBackOff'), restartCount, last });
    assert.match(
      state.waiting.message,
      new RegExp(`^back-off ${5 * 2 ** restartCount}s restarting failed container`),
    );

    const again = await onceShowed('crashing', isIn('running', 2));
    const { state: now, lastState, restartCount: count } = containerOf(again);
    assert.deepEqual(gist(again), { ...serving, restartCount: count, last });
    assert.ok(secondsBetween(lastState.terminated.startedAt, lastState.terminated.finishedAt) >= 2);
    assert.ok(secondsBetween(lastState.terminated.finishedAt, now.running.startedAt) >= 5 * 2 ** (count - 1));
  });

  story(
    'restarts after a success only under the policy Always, and after a failure unless Never',
    async () => {
      await createPod('always', main, exits(0, 2));
      await createPod('on-failure', main, exits(1, 2), { restartPolicy: 'OnFailure' });
      const initContainers = [busybox('', { name: 'init' })];
      await createPod('init', main, failsInInit, { restartPolicy: 'Never', initContainers });
      for (const [name, last] of Object.entries({ always: 'Completed 0', 'on-failure': 'Error 1' })) {
        const pod = await onceShowed(name, (it) => gist(it).restartCount > 0);
        assert.deepEqual([gist(pod).phase, gist(pod).last], ['Running', last]);
        await client().delete(Pod, pod);
      }
      const { status } = await shows('init', {
        ...failed(1),
        ...{ state: 'PodInitializing', Initialized: 'False ContainersNotInitialized' },
      });
      assert.equal(describeState(status?.initContainerStatuses?.[0].state), 'Error 1');
    },
  );

  for (const [outcome, code, end] of [
    ['Complete', 0, succeeded],
    ['Failed', 3, failed(3)],
  ] as const) {
    story(`ends a Job as ${outcome} when its pod exits with ${code}`, async () => {
      const name = `job-${code}`;
      await client().create(Job, {
        metadata: { name, namespace },
        spec: { backoffLimit: 0, template: podTemplate(main, exits(code, 2), { restartPolicy: 'Never' }) },
      });
      await until(async () => conditionOf(await client().get(Job, name, namespace), outcome) ?? false);
      const pods = await client().list(Pod, { labelSelector: `job-name=${name}` });
      assert.deepEqual(pods.map(gist), [end]);
    });
  }

  story('gives a deleted pod the phase that its exit code calls for, before it removes it', async () => {
    const spec = { terminationGracePeriodSeconds: 3600 };
    const pods = await Promise.all([
      startPod('dies', main, diesOfTerm, spec),
      startPod('clean', main, exitsCleanly, spec),
    ]);
    for (const pod of pods) await client().delete(Pod, pod);
    assert.deepEqual((await Promise.all(pods.map(gone))).map(gist), [failed(143), succeeded]);
  });

  story(
    'kills a pod that ignores SIGTERM after its grace period, which a second deletion does not shorten',
    async () => {
      const pod = await startPod('slow', main, ignoresTerm, { terminationGracePeriodSeconds: 12 });
      await client().delete(Pod, pod);
      const deleted = await onceShowed('slow', ({ metadata }) => metadata.deletionTimestamp !== undefined);
      assert.deepEqual(gist(deleted), serving);
      const fieldSelector = 'involvedObject.name=slow,reason=Killing';
      await until(async () => (await client().list(Event, { fieldSelector })).length > 0);
      await client().delete(Pod, pod, { gracePeriodSeconds: 1 });

      const last = await gone(pod);
      assert.deepEqual(gist(last), failed(137));
      assert.ok(
        secondsBetween(deleted.metadata.deletionTimestamp!, containerOf(last).state.terminated.finishedAt) >=
          0,
      );
    },
  );

  story('lets a deleted pod finish its work within a grace period of 30 days', async () => {
    const behaviour = {
      annotations: { ...ignoresTerm.annotations, [exitAnnotation]: '0 after 10s' },
      spec: onTerm('', 'sleep 2; exit 0').spec,
    };
    const spec = { restartPolicy: 'Never', terminationGracePeriodSeconds: 30 * 86_400 };
    await createPod('finishes', main, behaviour, spec);
    const pod = await onceShowed('finishes', (it) => gist(it).ready);
    await client().delete(Pod, pod);
    assert.deepEqual(gist(await gone(pod)), succeeded);
  });

  story(
    'mirrors a static pod, again after a deletion, and refuses a pod that does not fit beside it',
    async () => {
      const name = `static-${main}`;
      const mirror = await shows(name, serving);
      const { annotations = {}, ownerReferences, namespace } = mirror.metadata;
      const { uid } = (await client().get(Node, main))!.metadata;
      assert.equal(namespace, 'kube-system');
      assert.deepEqual(ownerReferences, [
        { apiVersion: 'v1', kind: 'Node', name: main, uid, controller: true },
      ]);
      assert.match(annotations['kubernetes.io/config.mirror'], /^[0-9a-f]{32}$/);
      assert.equal(annotations['kubernetes.io/config.hash'], annotations['kubernetes.io/config.mirror']);
      assert.equal(annotations['kubernetes.io/config.source'], 'file');
      assert.deepEqual(mirror.spec?.tolerations, [{ operator: 'Exists', effect: 'NoExecute' }]);
      assert.deepEqual(mirror.spec.containers[0].resources, { requests: { cpu: '600m' } });

      assert.equal(
        await refusal('large', main, {}, runs('', { resources: { requests: { cpu: '1500m' } } })),
        "OutOfcpu: Pod was rejected: Node didn't have enough resource: cpu, requested: 1500, used: 600, capacity: 1930",
      );

      await client().delete(Pod, mirror);
      assert.deepEqual(gist(await gone(mirror)), serving);
      await onceShowed(name, ({ metadata }) => metadata.uid !== mirror.metadata.uid);
    },
  );

  story('reports a full disk, and then evicts and refuses all but critical pods', async () => {
    const name = await launch('pressure');
    await Promise.all([
      startPod('evicted', name, diesOfTerm),
      startPod('evicted-clean', name, exitsCleanly),
      startPod('spared', name, {}, critical),
    ]);
    if (isReal) {
      const volumeMounts = [{ name: 'node', mountPath: '/node' }];
      const volumes = [{ name: 'node', hostPath: { path: '/var/tmp' } }];
      const filler = runs('fallocate -l 18500M /node/filler', { volumeMounts });
      await createPod('filler', name, {}, { ...critical, ...filler, volumes });
    } else await setFault(name, 'DiskFull');

    await nodeShows(name, { ...healthy, DiskPressure: 'True KubeletHasDiskPressure' }, ['disk-pressure']);
    const DisruptionTarget = 'True TerminationByKubelet';
    const ends = { evicted: { ...failed(143), reason: 'Evicted' }, 'evicted-clean': succeeded };
    for (const [pod, end] of Object.entries(ends)) {
      const ended = await onceShowed(pod, ({ status }) => /Failed|Succeeded/.test(status?.phase ?? ''));
      const seen = gist(ended);
      // A real kubelet sometimes removes the container before it has read the exit code.
      if (JSON.stringify(containerOf(ended)).includes('ContainerStatusUnknown'))
        assert.deepEqual(
          [seen.phase, seen.reason, seen.DisruptionTarget],
          ['Failed', 'Evicted', DisruptionTarget],
        );
      else assert.deepEqual(seen, { ...end, DisruptionTarget });
      assert.match(
        conditionOf(ended, 'DisruptionTarget').message,
        /^The node was low on resource: ephemeral-storage/,
      );
    }
    assert.equal(
      await refusal('late', name, {}, { tolerations: [{ operator: 'Exists' }] }),
      'Evicted: Pod was rejected: The node had condition: [DiskPressure].',
    );
    assert.deepEqual(gist(latest('spared')), serving);
    await client().delete(LocalMachine, name);
  });

  story('leaves its pods as they were while it is stopped, and catches up when it is back', async () => {
    const name = await launch('stopped');
    const [, deleted] = await Promise.all([startPod('kept', name), startPod('stuck', name, diesOfTerm)]);
    await setFault(name, 'KubeletStopped');
    const unknown = Object.fromEntries(
      Object.keys(healthy).map((type) => [type, 'Unknown NodeStatusUnknown']),
    );
    await nodeShows(name, unknown, ['unreachable']);
    await client().delete(Pod, deleted, { gracePeriodSeconds: 1 });
    await shows('kept', { ...serving, Ready: 'False' });
    await onceShowed('stuck', ({ metadata }) => metadata.deletionTimestamp !== undefined);
    await shows('stuck', { ...serving, Ready: 'False' });

    await setFault(name, null);
    await nodeShows(name, healthy, []);
    await Promise.all([shows('kept', serving), gone(deleted)]);
    await client().delete(LocalMachine, name);
  });

  story(
    "starts only pods on the host's network while its own is down, and its pods outlast the machine",
    async () => {
      const name = await launch('broken');
      const early = await startPod('early', name);
      await setFault(name, 'NotReady');
      await nodeShows(name, { ...healthy, Ready: 'False KubeletNotReady' }, ['not-ready']);
      await createPod('waits', name);
      await startPod('on-host', name, {}, { hostNetwork: true });
      await shows('waits', {
        ...down('ContainerCreating'),
        phase: 'Pending',
        PodReadyToStartContainers: 'False',
      });
      assert.deepEqual(gist(latest('early')), serving);

      await client().delete(LocalMachine, name);
      await client().delete(Node, name);
      const { phase, state, DisruptionTarget } = gist(await gone(early));
      assert.deepEqual([phase, state, DisruptionTarget], ['Failed', 'running', 'True DeletionByPodGC']);
    },
  );

  return sandbox;
}
