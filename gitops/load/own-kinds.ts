// poolwright's own kinds, as the loader knows them. All of its group is meant for it.
import { GitSource, group, NodeClaim, NodePool, NodeTemplate, poolOverrides } from '../../crds/index.js';
import type { Finding } from './issues.js';
import { ManifestKinds, textOf, type ManifestKind } from './kinds.js';
import { nearest } from './suggest.js';
import { isFields, type Fields } from './values.js';

/** What our own commands write. Such files may lie beside the pools. */
const outputKinds = ['Catalog', 'Snapshot', 'Plan'];

class OwnKinds extends ManifestKinds {
  override isMentionedIn(text: string): boolean {
    return /poolwright/i.test(text) || super.isMentionedIn(text);
  }

  override isOurs(value: unknown): value is Fields {
    if (!isFields(value)) return false;
    const kind = textOf(value.kind);
    const [itsGroup = ''] = textOf(value.apiVersion).split('/');
    if (outputKinds.includes(kind)) return false;
    if (kind === NodeClaim.kind && isFields(value.metadata) && 'uid' in value.metadata) return false;
    if (nearest(itsGroup, [group]) || itsGroup.startsWith('poolwright')) return true;
    // Karpenter has a NodePool too, in a group of its own.
    return this.all.some((it) => it.kind === kind) && !itsGroup.includes('.');
  }

  protected override checkType(value: Fields, meant: ManifestKind | undefined): Finding[] {
    const claim = { cause: 'only the operator writes NodeClaims', fix: 'remove this object' };
    return super
      .checkType(value, meant)
      .map((it) => (value.kind === NodeClaim.kind && it.path[0] === 'kind' ? { ...it, ...claim } : it));
  }
}

export const ownKinds: ManifestKinds = new OwnKinds(
  // A pool's name becomes a label value on its nodes.
  [NodeTemplate, { ...NodePool, longestName: 63 }, GitSource],
  { group, overrides: poolOverrides, quotesFractions: true },
);
