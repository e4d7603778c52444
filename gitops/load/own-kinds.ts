// poolwright's own kinds, as the loader knows them. All of its group is meant for it.
import {
  ClusterPolicy,
  GitSource,
  group,
  hourlyCost,
  NodeClaim,
  NodePool,
  NodeTemplate,
  policyName,
  poolOverrides,
} from '../../crds/index.js';
import { pathText, valueAt, type Finding } from './issues.js';
import { ManifestKinds, textOf, type ManifestKind } from './kinds.js';
import { quote } from './problem.js';
import { nearest } from './suggest.js';
import { isFields, type Fields, type Path } from './values.js';

/** What our own commands write. Such files may lie beside the pools. */
const outputKinds = ['Catalog', 'Snapshot', 'Plan'];

/** A limit may be any quantity of any resource, so the schema lets these through. They would limit nothing. */
function slipsInLimits(object: Fields): Finding[] {
  const schedules = valueAt(object, ['spec', 'schedules']);
  const paths: Path[] = [
    ['spec', 'limits'],
    ...(Array.isArray(schedules) ? schedules.map((_, index) => ['spec', 'schedules', index, 'limits']) : []),
  ];
  return paths.flatMap((path) => {
    const limits = valueAt(object, path);
    return Object.entries(isFields(limits) ? limits : {}).flatMap(([key, value]): Finding[] => {
      const at = [...path, key];
      if (key === hourlyCost)
        return /\d[a-zA-Z]+$/.test(String(value))
          ? [
              {
                path: at,
                cause: `${pathText(at)} is ${quote(value)}`,
                fix: 'give dollars for an hour, with no unit',
              },
            ]
          : [];
      return /^[^/]*(cost|price)[^/]*$/i.test(key) || nearest(key, [hourlyCost])
        ? [{ path: at, cause: `${pathText(at)} limits nothing`, fix: `did you mean "${hourlyCost}"?` }]
        : [];
    });
  });
}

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

  override check(...given: Parameters<ManifestKinds['check']>): ReturnType<ManifestKinds['check']> {
    const { object, findings } = super.check(...given);
    const name = valueAt(object, ['metadata', 'name']);
    if (object.kind === ClusterPolicy.kind && typeof name === 'string' && name !== policyName) {
      const fix = `a cluster has one policy; name it ${policyName}`;
      findings.push({ path: ['metadata', 'name'], cause: `this ClusterPolicy is named ${quote(name)}`, fix });
    }
    return { object, findings: [...findings, ...slipsInLimits(object)] };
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
  [NodeTemplate, { ...NodePool, longestName: 63 }, GitSource, ClusterPolicy],
  { group, overrides: poolOverrides, quotesFractions: true },
);
