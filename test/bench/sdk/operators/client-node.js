import https from 'node:https';
import { setTimeout } from 'node:timers';
import * as k8s from '@kubernetes/client-node';
import { ownerOf, pageController, pageKind } from './by-hand.js';
import { answerWith, heardOf, namespace } from './probe.js';

const config = new k8s.KubeConfig();
config.loadFromDefault();

// The client makes an agent, and so a connection, for each request. It has no option against that, but this works.
if (process.argv.includes('--keep-alive')) {
  let agent;
  config.createAgent = (_, options) => (agent ??= new https.Agent({ ...options, keepAlive: true }));
}

const core = config.makeApiClient(k8s.CoreV1Api);
const custom = config.makeApiClient(k8s.CustomObjectsApi);
const pages = k8s.makeInformer(config, `/apis/example.com/v1/namespaces/${namespace}/pages`, () =>
  custom.listNamespacedCustomObject({ ...pageKind, namespace }),
);
const configMaps = k8s.makeInformer(config, `/api/v1/namespaces/${namespace}/configmaps`, () =>
  core.listNamespacedConfigMap({ namespace }),
);

const write = { namespace, fieldManager: 'pages', fieldValidation: 'Strict' };
const queue = pageController({
  pages: (name) => pages.get(name, namespace),
  configMaps: (name) => configMaps.get(name, namespace),
  applyConfigMap: (body) =>
    core.patchNamespacedConfigMap(
      { ...write, name: body.metadata.name, body, force: true },
      k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.ServerSideApply),
    ),
  patchStatus: (name, status) =>
    custom.patchNamespacedCustomObjectStatus(
      { ...write, ...pageKind, name, body: { status } },
      k8s.setHeaderOptions('Content-Type', k8s.PatchStrategy.MergePatch),
    ),
});

for (const verb of ['add', 'update', 'delete']) pages.on(verb, (page) => heardOf(page, verb === 'delete'));
pages.on('change', (page) => queue.add(page.metadata.name));
configMaps.on('change', (configMap) => queue.add(ownerOf(configMap)));
// An informer stops at its first error, and its user must start it again.
for (const informer of [pages, configMaps])
  informer.on('error', () => setTimeout(() => informer.start(), 1000));

answerWith(() => configMaps.list(namespace).length);
await Promise.all([pages.start(), configMaps.start()]);
queue.start();
