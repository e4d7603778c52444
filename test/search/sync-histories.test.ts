// Random histories of one or two GitSources. The expectations come from a model of the author, and use no code of the sync.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { GitSource, NodePool } from '../../crds/index.js';
import {
  commentedOut,
  damages,
  otherToolsFiles,
  poolYaml,
  replacements,
  templateYaml,
  under,
  unreadableFiles,
} from '../support/damage.js';
import { Dice } from '../support/generate/dice.js';
import { usePrograms } from '../support/git-programs.js';
import { until, useGitSync } from '../support/git-sync.js';

const seeds = Number(process.env.SYNC_SEEDS ?? 6);
const steps = 14;

/** What the author means the repository to hold, and the damage that hides some of it. */
class Author {
  /** Each is `{ source, name, pools: [{ name, weight }], comments, damage }`. */
  files = [];
  removed = new Set();
  #count = 0;
  #version = 0;

  /** `overlays` are the sources that render their folder. Each has its pools in a base of its own. */
  constructor(dice, sources, overlays) {
    Object.assign(this, { dice, sources, overlays });
    this.beside = dice.chance(0.5) ? unreadableFiles : {};
    for (const source of sources) dice.times(2, 3, () => this.add(source));
  }

  #text({ pools, comments }) {
    return comments + pools.map(({ name, weight }) => poolYaml(name, this.sources[0], weight)).join('---\n');
  }

  #sound = () => this.dice.pick(this.files.filter(({ pools, damage }) => pools.length > 0 && !damage));

  /** The whole tree. The folder `spare` is what a mistaken path names. */
  render() {
    const tree = { 'spare/template.yaml': templateYaml('spare') };
    for (const source of this.sources) {
      const files = {
        'template.yaml': templateYaml(source),
        ...this.beside,
        ...otherToolsFiles(this.#version++),
      };
      const isOverlay = this.overlays.includes(source);
      const folder = isOverlay ? `bases/${source}` : source;
      const own = this.files.filter((file) => file.source === source);
      for (const file of own) files[file.name] = (file.damage ?? String)(this.#text(file));
      if (isOverlay) {
        files['kustomization.yaml'] = JSON.stringify({
          resources: ['template.yaml', ...own.map(({ name }) => name)],
        });
        tree[`${source}/kustomization.yaml`] =
          `resources: [../${folder}]\nlabels: [{ pairs: { overlay: ${source} } }]`;
      }
      Object.assign(tree, { [folder]: null }, under(folder, files));
    }
    return tree;
  }

  #newName = () => `${this.dice.pick(['', 'more/'])}file-${this.#count++}.yaml`;

  add(source = this.dice.pick(this.sources)) {
    const pools = this.dice.times(1, 2, () => ({ name: `pool-${this.#count++}`, weight: 1 }));
    this.files.push({ source, name: this.#newName(), pools, comments: '' });
  }

  edit() {
    const file = this.#sound();
    if (file) this.dice.pick(file.pools).weight++;
  }

  remove() {
    const file = this.#sound();
    if (!file) return;
    const way = this.dice.pick(['file', 'pool', 'comment']);
    const pools = file.pools.splice(0, way === 'file' ? Infinity : 1);
    for (const { name } of pools) this.removed.add(name);
    if (way === 'comment') file.comments += commentedOut(this.#text({ pools, comments: '' }));
    else if (file.pools.length === 0) this.files.splice(this.files.indexOf(file), 1);
  }

  move(sources) {
    const file = this.#sound();
    if (file) Object.assign(file, { source: this.dice.pick(sources), name: this.#newName() });
    return file;
  }

  /** A file that also moves must show its damage, as nothing else tells it from a new file of another tool's. */
  damage(sources) {
    const moves = this.dice.chance(0.3);
    const file = moves ? this.move(sources) : this.#sound();
    const ways = Object.values(moves ? damages : { ...damages, ...replacements });
    if (file) [file.damage] = this.dice.pick(ways);
  }

  repair() {
    for (const file of this.files) file.damage = undefined;
  }

  pools = () =>
    this.files
      .flatMap(({ source, pools }) => pools.map(({ name, weight }) => `${name} ${weight} ${source}`))
      .sort();
}

describe('the Git sync through a random history', () => {
  usePrograms('kustomize');
  const world = useGitSync();

  for (let seed = 1; seed <= seeds; seed++) {
    it(`deletes only what its author removed, and ends at the last good commit (seed ${seed})`, async function () {
      this.timeout(180_000);
      const dice = new Dice(seed);
      const sources = seed % 3 === 0 ? ['a'] : ['a', 'b'];
      const overlays = [[], ['a'], [], sources][seed % 4];
      const author = new Author(dice, sources, overlays);
      if (seed % 5 !== 0) world.repo.allowFilters();
      const elsewhere = world.newRepo();
      elsewhere.commit(
        Object.fromEntries(sources.map((name) => [`${name}/t.yaml`, templateYaml(`other-${name}`)])),
      );
      const story = [];
      const assertNoLoss = () =>
        assert.deepEqual(
          world.deleted.filter((name) => !author.removed.has(name)),
          [],
          story.join('\n'),
        );

      /** Has each source sync once more, to whatever end. */
      async function settle() {
        world.beforeRequest = undefined;
        world.mendGit();
        for (const name of dice.shuffled(sources)) await until(await world.request(name));
        assertNoLoss();
      }

      world.repo.commit(author.render());
      for (const name of sources) {
        await world.addSource(name, overlays.includes(name) ? { kustomize: {} } : {});
        await world.sync(name);
      }

      for (let step = 0; step < steps; step++) {
        const action = dice.pick([
          'add',
          'edit',
          'remove',
          'remove',
          'move',
          'move',
          'damage',
          'damage',
          'repair',
          'source',
        ]);
        const fault = dice.pick(['none', 'none', 'git', 'api', 'restart', 'suspend']);
        story.push(`${action}, with the fault ${fault}`);
        if (action === 'source') {
          const [name, edit] = [
            dice.pick(sources),
            dice.pick([{ path: 'spare' }, { path: 'typo' }, { url: elsewhere.url }]),
          ];
          await until(await world.request(name, edit));
          await until(await world.request(name, { path: name, url: world.repo.url }));
        } else {
          if (action === 'add') author.add();
          else author[action](sources);
          world.repo.commit(author.render());
        }

        if (fault === 'git') world.failGit(dice.between(0, 18), dice.pick(['kill', 0, 50, 90]));
        if (fault === 'api') {
          let left = dice.between(0, 14);
          world.beforeRequest = () =>
            left-- === 0 ? { code: 503, message: 'The server is down.' } : undefined;
        }
        const suspended = fault === 'suspend' && dice.pick(sources);
        if (suspended) await world.request(suspended, { suspend: true });
        for (const name of dice.shuffled(sources)) await world.request(name);
        // This decides only how far a sync gets before it is disturbed.
        if (fault !== 'none') await sleep(dice.between(0, 250));
        if (fault === 'restart') await world.stop().then(world.start);
        if (suspended) await world.request(suspended, { suspend: false });
        await settle();
      }

      /** The cluster's pools, apart from removed ones that a source says it keeps, as it does after an edit. */
      async function cluster() {
        const entries = (await world.client.list(GitSource)).flatMap(({ status }) => status.retained ?? []);
        const isKept = ({ name }) =>
          author.removed.has(name) && entries.some((it) => it.name === name && it.state === 'Kept');
        return (await world.client.list(NodePool))
          .filter(({ metadata }) => !isKept(metadata))
          .map(
            ({ metadata, spec }) =>
              `${metadata.name} ${spec.weight} ${metadata.annotations['poolwright.dev/git-source']}`,
          )
          .sort();
      }
      author.repair();
      author.add();
      const good = world.repo.commit(author.render());
      await settle();
      for (const name of sources) await world.sync(name);
      const expected = author.pools();
      assert.deepEqual(await cluster(), expected, story.join('\n'));

      author.damage(['a']);
      const { source } = author.files.find(({ damage }) => damage);
      for (const file of author.files)
        if (file.source === source) for (const pool of file.pools) pool.weight++;
      world.repo.commit(author.render());
      await settle();
      const refusing = (await world.client.list(GitSource)).filter(
        ({ status }) => status.lastAppliedCommit === good,
      );
      assert.notDeepEqual(refusing, []);
      const ofRefusing = (pools) =>
        pools.filter((pool) => refusing.some(({ metadata }) => pool.endsWith(` ${metadata.name}`)));
      assert.deepEqual(ofRefusing(await cluster()), ofRefusing(expected));
    });
  }
});
