// What deleting the examples' Applications, Kustomizations and HelmRelease takes with it. test/delivery runs one
// version of each. Here the rules of older ones too are restated from their source, and applied to what real kustomize and Helm render.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { objectsIn, renderChart } from '../../support/chart.js';
import { useFolders } from '../../support/cli.js';
import { findPrograms } from '../../support/programs.js';

const read = (path: string) => readFileSync(path, 'utf8');
const example = (path: string) => objectsIn(read(`examples/${path}`));
const kinds = (objects) => objects.map(({ kind }) => kind).sort();

const syncOptions = 'argocd.argoproj.io/sync-options';
const ownOptions = ({ metadata }): string[] => metadata.annotations?.[syncOptions]?.split(',') ?? [];
const helmKeeps = ({ metadata }) => metadata.annotations?.['helm.sh/resource-policy'] === 'keep';

/** An object's own option wins. Argo CD before 3.4 reads no `Delete` or `Prune` on the Application: give it none. */
const optionOf = (name: string, object, defaults: string[]) =>
  [...ownOptions(object), ...defaults].find((option) => option.startsWith(`${name}=`))?.split('=')[1];
/** `shouldBeDeleted` in Argo CD's controller/appcontroller.go, less its exception for CRDs. */
const cascadesTo = (object, defaults: string[] = []) =>
  optionOf('Delete', object, defaults) !== 'false' && !helmKeeps(object);

describe('deleting what the examples for Argo CD and Flux create', function () {
  this.timeout(15 * 60_000); // The first run on a machine installs the programs.
  const folder = useFolders();
  const [application] = example('argocd/pools.yaml');
  const defaults: string[] = application.spec.syncPolicy.syncOptions;
  const plain = ['template', 'general'].flatMap((name) => example(`pools/${name}.yaml`));

  /** As Argo CD's repo server renders the Application's `path`. */
  async function render(objects: object[]) {
    const { kustomize } = await findPrograms(['kustomize']);
    const cwd = folder({
      'kustomization.yaml': 'resources: [pools.yaml]',
      'pools.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    });
    const pairs = Object.entries(application.spec.source.kustomize.commonAnnotations);
    execFileSync(kustomize, ['edit', 'add', 'annotation', ...pairs.map((pair) => pair.join(':'))], { cwd });
    return objectsIn(execFileSync(kustomize, ['build'], { cwd, encoding: 'utf8' }));
  }

  it('leaves pools and templates with Argo CD 3.4, even without kustomize', () => {
    assert.deepEqual(kinds(plain.filter((it) => !cascadesTo(it, defaults))), ['NodePool', 'NodeTemplate']);
  });

  it('leaves pools and templates with an older Argo CD', async () => {
    const kept = (await render(plain)).filter((it) => !cascadesTo(it));
    assert.deepEqual(kinds(kept), ['NodePool', 'NodeTemplate']);
  });

  it("lets Argo CD prune what leaves Git, and keeps an object's own guard against that", async () => {
    const metadata = { name: 'guarded', annotations: { [syncOptions]: 'Prune=confirm' } };
    const objects = await render([...plain, { ...plain[1], metadata }]);
    assert.equal(application.spec.syncPolicy.automated.prune, true);
    assert.deepEqual(
      Object.fromEntries(objects.map((it) => [it.metadata.name, optionOf('Prune', it, defaults)])),
      { default: undefined, general: undefined, guarded: 'confirm' },
    );
  });

  it('takes nothing with a parent Application, as no child has a finalizer', () => {
    for (const [{ metadata }] of [example('argocd/operator.yaml'), example('argocd/pools.yaml')])
      assert.equal(metadata.finalizers, undefined);
  });

  it("leaves the CRDs and the namespace when the operator's Application or HelmRelease goes", async () => {
    const objects = await renderChart();
    const vital = objects.filter(({ kind }) => /^(CustomResourceDefinition|Namespace)$/.test(kind));
    assert.ok(vital.some(({ metadata }) => metadata.name === 'nodepools.poolwright.dev'));
    for (const it of vital)
      assert.deepEqual([helmKeeps(it), cascadesTo(it), optionOf('Prune', it, [])], [true, false, 'false']);
  });

  it('leaves pools and templates with Flux, which still prunes what leaves Git', () => {
    const { prune, deletionPolicy } = example('flux/pools.yaml')[1].spec;
    assert.deepEqual({ prune, deletionPolicy }, { prune: true, deletionPolicy: 'Orphan' });
  });
});
