import { refuseOtherKinds, type Loaded } from '../../../gitops/load/index.js';
import { sourceName } from './paths.js';

/** For an input that holds nothing of ours. `wanted` lists the kinds that would have done. */
export function refuseNoPools(path: string, wanted: string, { otherKinds = [] }: Loaded): never {
  const fix = otherKinds.some((kind) => kind.startsWith('karpenter.'))
    ? `convert those first, with poolwright import karpenter ${path}`
    : 'give the files that hold the pools';
  refuseOtherKinds(sourceName(path), `no ${wanted} of poolwright.dev/v1`, otherKinds, fix);
}
