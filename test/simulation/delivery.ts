// The two ways from Git to the cluster.
import { apiVersion } from '../../crds/index.js';
import { GitError } from '../../gitops/git/git.js';
import { declared } from './repository.js';

/** The Git of one process, which is in memory. */
export function gitOf(repository, process) {
  const call = (act) =>
    process.call('Git', act, false).catch((error) => {
      throw new GitError('FetchFailed', error.message);
    });
  const fileOf = (object) => ({
    path: `${object.kind}-${object.metadata.name}.json`,
    bytes: Buffer.from(JSON.stringify(object)),
  });
  return {
    resolve: () => call(() => repository.head.id),
    read: (remote, commit) =>
      call(() => ({
        files: repository.commits.find(({ id }) => id === commit).manifests.map(fileOf),
        skipped: [],
      })),
    forget: async () => {},
    keepOnly: async () => {},
  };
}

/** The operator's own sync. */
export class BuiltInSync {
  constructor(private simulation) {}

  begin() {
    const spec = { url: 'https://git.invalid/pools', interval: '15s' };
    this.simulation.store.create({ apiVersion, kind: 'GitSource', metadata: { name: 'pools' }, spec });
  }
}

/** As Flux or Argo CD does it: one object at a time, and with a person to take a deletion back. */
export class OutsideTool {
  constructor(private simulation) {}

  begin() {
    const { store, scenario, timeline } = this.simulation;
    for (const object of scenario.repository.head.manifests) store.create(object);
    scenario.repository.onCommit = () => this.#sync();
    const tick = () => timeline.after(45_000, () => (this.#sync(), tick()));
    tick();
  }

  #sync() {
    const { store, scenario, timeline, dice } = this.simulation;
    const all = [
      ...scenario.repository.head.manifests,
      ...store.list('NodeTemplate'),
      ...store.list('NodePool'),
    ];
    const unique = new Map(all.map(({ kind, metadata: { name } }) => [`${kind}/${name}`, [kind, name]]));
    for (const [kind, name] of unique.values())
      timeline.after(dice.between(0, 3000), () => this.#apply(kind, name));
  }

  #apply(kind, name) {
    const { store, scenario } = this.simulation;
    const wanted = declared(scenario.repository.head, kind, name);
    const live = store.get(kind, name);
    if (!wanted) return live && store.remove(live);
    if (!live) return store.create(wanted);
    if (!live.metadata.deletionTimestamp) return store.put({ ...live, spec: wanted.spec });
    return scenario.people.restore(live);
  }
}
