import type { z } from 'zod';
import { NodeTemplate } from '../../crds/index.js';
import { text, type Field, type Fields } from './field.js';
import { without } from './short.js';

const schema = NodeTemplate.spec.shape.kubelet.unwrap();
const { maxPods, clusterDNS, kubeReserved, evictionHard } = schema.shape;

/** In the schema's order, so that equal settings give equal text. Other keys stay unread. */
function readKeys(map: Field, keys: readonly string[], value: z.ZodType): Fields {
  return Object.fromEntries(keys.map((key) => [key, map.get(key).read(value)]));
}

export function readKubelet(kubelet: Field): Fields {
  const { shape: reservation } = kubeReserved.unwrap();
  const { keyType: signals, valueType: threshold } = evictionHard.unwrap();
  const reserved = (name: string): Fields =>
    readKeys(kubelet.get(name), Object.keys(reservation), reservation.cpu);
  const settings = {
    maxPods: kubelet.get('maxPods').read(maxPods),
    clusterDNS: kubelet.get('clusterDNS').read(clusterDNS),
    kubeReserved: reserved('kubeReserved'),
    systemReserved: reserved('systemReserved'),
    evictionHard: readKeys(kubelet.get('evictionHard'), signals.options, threshold),
  };
  for (const [key, field] of kubelet.entries()) {
    if (key === 'containerRuntime') {
      if (field.read(text) !== 'containerd') field.drop('nodes run containerd');
    } else if (!Object.hasOwn(settings, key)) {
      field.drop('a template has no such kubelet setting; set it in userData');
    }
  }
  return without(schema.parse({}), settings);
}
