import { GenericKind, K8s, kind, RegisterKind } from 'kubernetes-fluent-client';
import { ownerOf, pageController, pageKind } from '../by-hand.js';
import { answerWith, heardOf, namespace } from '../probe.js';

class Page extends GenericKind {}
RegisterKind(Page, pageKind);

// A watcher's cache is private. These hold the same objects, and no copies.
const [pages, configMaps] = [new Map(), new Map()];
const queue = pageController({
  pages: (name) => pages.get(name),
  configMaps: (name) => configMaps.get(name),
  applyConfigMap: (configMap) => K8s(kind.ConfigMap).Apply(configMap, { force: true }),
  patchStatus: (name, status) => K8s(Page).PatchStatus({ metadata: { name, namespace }, status }),
});

function follow(model, objects, onChange) {
  const onEvent = (object, phase) => {
    const { name, uid } = object.metadata;
    if (phase !== 'DELETED') objects.set(name, object);
    // After an outage, a deletion is told after the creation that reused its name.
    else if (objects.get(name)?.metadata.uid === uid) objects.delete(name);
    onChange(object, phase === 'DELETED');
  };
  return K8s(model).InNamespace(namespace).Watch(onEvent, { resyncDelaySec: 1 }).start();
}

answerWith(() => configMaps.size);
await Promise.all([
  follow(Page, pages, (page, isDeleted) => {
    heardOf(page, isDeleted);
    queue.add(page.metadata.name);
  }),
  follow(kind.ConfigMap, configMaps, (configMap) => queue.add(ownerOf(configMap))),
]);
queue.start();
