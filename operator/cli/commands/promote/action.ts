import { isForType, NodeTemplate } from '../../../../crds/index.js';
import { readManifests } from '../../../../gitops/load/index.js';
import { refuse } from '../../../../gitops/load/problem.js';
import { architecturesWith } from '../../../planner/index.js';
import { dim, green, indent, yellow, type Line } from '../../../report/lines.js';
import { changeLine } from '../../../report/plan-edits.js';
import { pinsOf, provedRevisionOf } from '../../../rollout/index.js';
import { print } from '../../output.js';
import { refuseNoPools } from '../../read/no-pools.js';
import { readEvidence } from '../../read/snapshot.js';
import { rewrite, type Rewrite } from './rewrite.js';

export interface PromoteOptions {
  readonly from: string;
}

export async function promote(path: string, { from }: PromoteOptions): Promise<void> {
  if (path === '-')
    throw new Error('promote changes files, so it cannot take standard input. Give a file or a folder.');
  const manifests = await readManifests(path, { hasTemplate: () => true });
  if (manifests.templates.length === 0) refuseNoPools(path, 'NodeTemplate', manifests);
  const source = await readEvidence(from);

  const rewrites: Rewrite[] = [];
  const lines = manifests.templates.flatMap((template): Line[] => {
    const { name } = template.object.metadata;
    const title = `NodeTemplate ${name}`;
    const revision = provedRevisionOf(source.cluster, name);
    if (!revision)
      return [
        [yellow('! '), `${title} stays as it is, as ${source.name} has proved no template of that name`],
      ];
    const spec = NodeTemplate.spec.parse(template.object.spec);
    if (Object.keys(revision.images).some(isForType))
      return [[yellow('! '), `${title} stays as it is, as its instance types name their own images`]];
    const { family, kubernetesVersion } = revision.blueprint.template.image;
    if (family !== spec.image.family)
      refuse(
        template.placeOf(['spec', 'image', 'family']),
        `${title} has the family ${spec.image.family}, and ${source.name} has proved an image of ${family}`,
        'change the family and its userData by hand, and promote again',
      );
    const [own, theirs] = [spec.image.kubernetesVersion, source.kubernetesVersion];
    if (!kubernetesVersion && own && theirs && own !== theirs)
      refuse(
        template.placeOf(['spec', 'image', 'kubernetesVersion']),
        `${title} is for Kubernetes ${own}, and ${source.name} runs ${theirs}`,
        'set image.kubernetesVersion there too, and promote once that is proved',
      );
    const pins = pinsOf(spec, revision);
    rewrites.push({
      template,
      fields: pins.map((pin) => ({ path: ['spec', 'image', ...pin.path], value: pin.after })),
    });
    const on = architecturesWith(revision.verdict, 'Good').join(' and ');
    const proof = dim(` (proved in ${source.name} by ${revision.name ?? ''}${on && ` on ${on}`})`);
    const unproved = Object.keys(spec.image.ids ?? {}).filter((variant) => !(variant in revision.images));
    const left = unproved.map((it): Line => [
      yellow(`    image.ids.${it} stays as it is, as nothing was proved for it`),
    ]);
    if (pins.length === 0) return [['  ', `${title} has the proved image already`, proof], ...left];
    return [
      [green('~ '), `${title} in ${template.file}`, proof],
      ...indent(
        pins.map((pin) => changeLine({ ...pin, field: ['image', ...pin.path].join('.') })),
        4,
      ),
      ...left,
    ];
  });
  if (rewrites.length === 0)
    refuse(
      { file: from },
      `${source.name} has proved none of the templates in ${path}`,
      'wait there with poolwright rollout status --proved, and take a new snapshot; templates are matched by name',
    );
  await rewrite(rewrites);
  print(lines);
}
