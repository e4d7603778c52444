// Which claims keep their volume in a trace. A replay provisions the others by itself, where its own nodes are.
import type { PersistentVolume } from '../../../crds/kubernetes.js';
import type { TracedObject } from './types.js';

/** Such as `kubernetes.io/hostname`, `topology.topolvm.io/node` and `openebs.io/nodename`. */
const hostKey = /[/.](host|node)[-_]?(name|id)?$/i;

/** No node of a replay could use it. */
export function isPinnedToHost(volume: TracedObject): boolean {
  const terms = (volume as PersistentVolume).spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchFields.length > 0 || matchExpressions.some(({ key }) => hostKey.test(key)),
  );
}

/** The claim has no uid in a trace, so its volume names it without one. */
export function withoutClaimUid(volume: TracedObject): TracedObject {
  const copy = structuredClone(volume);
  delete (copy as PersistentVolume).spec?.claimRef?.uid;
  return copy;
}

const setByBinding = /^pv\.kubernetes\.io\/|\/(selected-node|storage-provisioner|storage-resizer)$/;

/** The same before and after it binds. */
export function asUnbound(claim: TracedObject): TracedObject {
  const spec = { ...claim.spec };
  delete spec.volumeName;
  const kept = Object.entries(claim.metadata.annotations ?? {}).filter(([key]) => !setByBinding.test(key));
  return { ...claim, metadata: { ...claim.metadata, annotations: Object.fromEntries(kept) }, spec };
}
