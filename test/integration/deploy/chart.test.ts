import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { createProgram } from '../../../operator/cli/program.js';
import { deployFiles } from '../../../scripts/generate-deploy.js';
import { chart, objectsIn, renderChart } from '../../support/chart.js';
import { useFolders } from '../../support/cli.js';
import { runProgram } from '../../support/programs.js';

const read = (path: string) => readFileSync(path, 'utf8');
const find = (objects, kind: string, name = 'poolwright') =>
  objects.find((it) => it.kind === kind && it.metadata.name === name);

/** Each value that values.yaml sets, as a path. A list, and a map of the user's own keys, is one value. */
const pathsOf = (schema, prefix = ''): string[] =>
  Object.entries<{ properties? }>(schema.properties).flatMap(([key, member]) =>
    member.properties ? pathsOf(member, `${prefix}${key}.`) : prefix + key,
  );
const paths = pathsOf(JSON.parse(read(`${chart}/values.schema.json`))).filter((path) => path !== 'global');

describe('the Helm chart', () => {
  const folder = useFolders();
  let plain;
  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Helm.
    plain = await renderChart();
  });

  it('has the RBAC and the CRDs of this code, and its version', async () => {
    const files = await deployFiles();
    for (const [path, text] of Object.entries(files))
      assert.ok(read(path) === text, `${path} is stale; run npm run generate`);
    for (const name of readdirSync(`${chart}/generated/crds`))
      assert.ok(`deploy/chart/generated/crds/${name}` in files, name);
    assert.equal(parse(read(`${chart}/Chart.yaml`)).appVersion, JSON.parse(read('package.json')).version);
    await runProgram('helm', ['lint', '--strict', chart, '--set', 'cloud=local']);
  });

  it('refuses an unknown value, a cloud that does not exist, and no cloud', async () => {
    await Promise.all([
      assert.rejects(renderChart({ metrics: { prot: 9000 } }), /prot/),
      assert.rejects(renderChart({ cloud: 'nimbus' }), /cloud.*must be/),
      assert.rejects(renderChart({ cloud: undefined }), /cloud.*must be/),
      assert.rejects(renderChart({ health: { port: 8080 } }), /must differ/),
    ]);
  });

  it('honours and documents every value, and passes only flags that exist', async () => {
    const marks = (name: string) => ({ [name]: 'x' });
    const values = {
      cloud: 'local',
      clusterName: 'a: "b"',
      observe: false,
      podSelector: 'team in (a, b),!canary',
      image: { repository: 'repo', tag: 'tag', pullPolicy: 'Never' },
      imagePullSecrets: [{ name: 'pull' }],
      replicas: 3,
      logLevel: 'debug',
      prometheusUrl: 'http://prometheus:9090/prefix',
      steer: false,
      repairPinnedVolumes: true,
      handOver: true,
      extraArgs: ['--catalog=/catalog/a.json'],
      env: [{ name: 'HTTPS_PROXY', value: 'proxy' }],
      crds: { install: false },
      serviceAccount: { annotations: marks('account') },
      resources: { requests: { cpu: 1, memory: '1Gi' }, limits: { memory: '3Gi' } },
      priorityClassName: 'high',
      costLabel: 'team',
      dnsPolicy: 'Default',
      enabled: true,
      hostNetwork: true,
      affinity: {
        podAntiAffinity: marks('apart'),
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: {
            nodeSelectorTerms: [{ matchExpressions: [{ key: 'a' }] }, { matchFields: [{ key: 'b' }] }],
          },
        },
      },
      podSecurityContext: { runAsUser: 65534, fsGroup: 0 },
      securityContext: { readOnlyRootFilesystem: false },
      nodeSelector: marks('node'),
      tolerations: [{ operator: 'Exists' }],
      podAnnotations: marks('note'),
      podLabels: { ...marks('label'), 'app.kubernetes.io/name': 'other' },
      volumes: [{ name: 'catalog', configMap: { name: 'catalog' } }],
      volumeMounts: [{ name: 'catalog', mountPath: '/catalog' }],
      health: { port: 2001 },
      metrics: { port: 2002, serviceMonitor: { enabled: true, interval: '1m', labels: marks('monitor') } },
      webhook: { enabled: true, port: 2003 },
      local: {
        simulator: {
          enabled: true,
          resources: { requests: { cpu: 2, memory: '2Gi' }, limits: { memory: '4Gi' } },
        },
      },
    };
    const digest = `sha256:${'a'.repeat(64)}`;
    const [objects, pinned] = await Promise.all([
      renderChart(values, '123'),
      renderChart({ image: { digest } }),
    ]);
    for (const path of paths) {
      assert.ok(read('docs/install.md').includes(`\`${path}\``), `docs/install.md lacks ${path}`);
      // Another cloud's values exclude the local cloud, and the tests of the guides set each.
      if (path !== 'image.digest' && !/^(aws|clusterApi|external)\./.test(path))
        assert.notEqual(
          path.split('.').reduce((at, key) => at[key], values),
          undefined,
          path,
        );
    }

    const { replicas, selector, template } = find(objects, 'Deployment').spec;
    const [operator] = template.spec.containers;
    const [simulator] = find(objects, 'Deployment', 'poolwright-simulator').spec.template.spec.containers;
    const monitor = find(objects, 'ServiceMonitor');
    const optionsOf = ([name, ...args]: string[]) => {
      const command = createProgram().commands.find((it) => it.name() === name)!;
      assert.deepEqual(command.parseOptions(args), { operands: [], unknown: [] });
      return command.opts();
    };
    const options = optionsOf(operator.args);
    const expected = {
      namespace: '123',
      leaderElect: true,
      catalog: '/catalog/a.json',
      healthPort: 2001,
      metricsPort: 2002,
      webhookPort: 2003,
    };
    for (const [key, value] of Object.entries(expected)) assert.equal(options[key], value, key);
    for (const key of [
      'cloud',
      'clusterName',
      'podSelector',
      'costLabel',
      'logLevel',
      'steer',
      'repairPinnedVolumes',
    ])
      assert.equal(options[key], values[key], key);
    assert.equal(String(options.prometheusUrl), values.prometheusUrl);
    assert.equal(optionsOf(simulator.args).logLevel, 'debug');
    for (const key of ['imagePullSecrets', 'priorityClassName', 'dnsPolicy', 'hostNetwork', 'tolerations'])
      assert.deepEqual(template.spec[key], values[key]);
    for (const [actual, wanted] of [
      [
        [replicas, operator.image, operator.imagePullPolicy],
        [3, 'repo:tag', 'Never'],
      ],
      [find(pinned, 'Deployment').spec.template.spec.containers[0].image, `poolwright@${digest}`],
      [
        [operator.env, operator.resources, simulator.resources],
        [values.env, values.resources, values.local.simulator.resources],
      ],
      [
        [template.spec.volumes.slice(1), operator.volumeMounts.slice(1)],
        [values.volumes, values.volumeMounts],
      ],
      [operator.ports.map((it) => it.containerPort), [2001, 2002, 2003]],
      [template.spec.nodeSelector.node, 'x'],
      [template.spec.affinity.podAntiAffinity, marks('apart')],
      [
        template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.map(
          ({ matchExpressions, matchFields = [] }) =>
            [...matchFields, ...matchExpressions].slice(0, 2).map(({ key }) => key),
        ),
        [
          ['a', 'poolwright.dev/pool'],
          ['b', 'poolwright.dev/pool'],
        ],
      ],
      [
        template.spec.securityContext,
        { ...find(plain, 'Deployment').spec.template.spec.securityContext, runAsUser: 65534, fsGroup: 0 },
      ],
      [
        operator.securityContext,
        { allowPrivilegeEscalation: false, readOnlyRootFilesystem: false, capabilities: { drop: ['ALL'] } },
      ],
      [template.metadata, { annotations: marks('note'), labels: { ...selector.matchLabels, label: 'x' } }],
      [find(objects, 'ServiceAccount').metadata.annotations, marks('account')],
      [
        [monitor.metadata.labels.monitor, monitor.spec.endpoints[0].interval],
        ['x', '1m'],
      ],
      [monitor.spec.endpoints[0].port, find(objects, 'Service').spec.ports[0].name],
      [find(objects, 'Service', 'poolwright-webhook').spec.ports[0].targetPort, 'webhook'],
      [objects.filter(({ kind }) => kind === 'CustomResourceDefinition'), []],
      [
        [find(plain, 'ServiceMonitor'), find(plain, 'Service', 'poolwright-webhook')],
        [undefined, undefined],
      ],
    ])
      assert.deepEqual(actual, wanted);

    const patches = (rendered) =>
      ['pods/status', 'persistentvolumeclaims', 'pods'].filter((resource) =>
        find(rendered, 'ClusterRole').rules.some(
          (rule) => rule.resources.includes(resource) && rule.verbs.includes('patch'),
        ),
      );
    assert.deepEqual(
      [patches(plain), patches(objects)],
      [['pods/status'], ['persistentvolumeclaims', 'pods']],
    );
  });

  it('is a conditional subchart, and refuses a Kubernetes that is too old', async () => {
    const parent = folder({
      'Chart.yaml':
        'apiVersion: v2\nname: parent\nversion: 1.0.0\ndependencies: [{ name: poolwright, version: "*", condition: poolwright.enabled }]',
      'values.yaml': 'poolwright: { cloud: local, enabled: true }',
    });
    cpSync(chart, `${parent}/charts/poolwright`, { recursive: true });
    const render = async (...more) => objectsIn(await runProgram('helm', ['template', parent, ...more]));
    assert.equal((await render('--kube-version', 'v1.30.0-eks-1')).length, plain.length);
    assert.deepEqual(await render('--set', 'poolwright.enabled=false'), []);
    await assert.rejects(
      runProgram('helm', ['template', chart, '--set', 'cloud=local', '--kube-version', '1.29.9']),
      /kubeVersion/,
    );
  });

  it('leaves out the simulator and its rights, and nothing else, only when told to', async () => {
    const withEnabled = (enabled) => renderChart({ local: { simulator: { enabled } } });
    const others = plain.filter(({ metadata }) => metadata.name !== 'poolwright-simulator');
    assert.ok(others.length < plain.length);
    assert.deepEqual(await withEnabled(false), others);
    // A null removes the default, which the values of an earlier release also lack.
    assert.deepEqual(await withEnabled(null), plain);
    assert.ok(find(await renderChart({ local: null }), 'Deployment', 'poolwright-simulator'));
  });

  it('gives an observer one replica, no cloud, no Secret and no right to write', async () => {
    const roleArn = 'arn:aws:iam::123456789012:role/poolwright';
    for (const values of [{ cloud: undefined }, { cloud: 'local' }, { cloud: 'aws', aws: { roleArn } }]) {
      const objects = await renderChart({ observe: true, repairPinnedVolumes: true, ...values });
      const rules = objects.flatMap((it) => it.rules ?? []);
      assert.deepEqual([...new Set(rules.flatMap(({ verbs }) => verbs))], ['get', 'list', 'watch']);
      assert.ok(!rules.some(({ resources }) => resources.includes('secrets')));
      assert.doesNotMatch(JSON.stringify(objects), /role-arn|poolwright-simulator|localmachines|--cloud/);
      const { replicas, template } = find(objects, 'Deployment').spec;
      assert.deepEqual([replicas, template.spec.priorityClassName], [1, undefined]);
    }
    await assert.rejects(renderChart({ observe: true, webhook: { enabled: true } }), /syncs nothing/);
  });

  it('takes the values in the examples for Argo CD and Flux', async () => {
    const [application] = objectsIn(read('examples/argocd/operator.yaml'));
    const [, release] = objectsIn(read('examples/flux/operator.yaml'));
    assert.deepEqual(
      [application.spec.source.path, release.spec.chart.spec.chart],
      ['deploy/chart', 'deploy/chart'],
    );
    for (const values of [application.spec.source.helm.valuesObject, release.spec.values])
      assert.match(
        find(await renderChart({ cloud: undefined, ...values }), 'Deployment').spec.template.spec
          .containers[0].image,
        /^registry\.example\.com\//,
      );
  });
});
