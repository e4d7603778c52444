// Production waits for staging: `plan --require-proved`, `promote`, and what `validate` says of their fields.
import assert from 'node:assert/strict';
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { labels } from '../../../crds/index.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { writeFiles } from '../../support/git.js';
import { snapshotText } from '../../support/previews.js';
import * as w from '../../support/world/index.js';
import { smallPool, template, World } from '../../support/world/index.js';

const yaml = (...objects) => objects.map((it) => stringify(it)).join('---\n');
const image = (version, spec = {}) => template('default', { image: { version }, ...spec });

/** A cluster that has run these templates, one after the other. Each has its own images. */
function clusterWith(...templates) {
  const world = new World().apply(smallPool(), w.web(4));
  templates.forEach((each, index) => {
    world.cloud.images = { amd64: `ami-${index + 1}`, 'amd64-nvidia': `ami-${index + 1}-gpu` };
    world.apply(each).run('40m');
  });
  return world;
}

describe('promotion', () => {
  const folder = useFolders();
  let dir;
  beforeEach(() => (dir = folder()));
  const cli = (...args) => callCli(args, { cwd: dir });
  const staging = (world, header = {}) =>
    writeFiles(dir, { 'staging.json': snapshotText(world, { cluster: 'staging', ...header }) });
  const read = (file = 'pools.yaml') => readFileSync(join(dir, file), 'utf8');

  describe('plan --require-proved', () => {
    async function gate(after, before = image('v1'), ...more) {
      writeFiles(dir, {
        'old.yaml': yaml(before, smallPool()),
        'pools.yaml': yaml(after, smallPool('general', { weight: 1 })),
      });
      const { code, stderr } = await cli(
        'plan',
        '--base-path',
        'old.yaml',
        ...more,
        '--require-proved',
        'staging.json',
        'pools.yaml',
      );
      assert.equal(code, stderr ? 3 : 0, stderr);
      return stderr
        .replace('failed: require-proved: NodeTemplate default: staging has not proved it: ', '')
        .trim();
    }

    it('passes a template that was proved, and one that is not changed', async () => {
      staging(clusterWith(image('v1'), image('v2')));
      assert.deepEqual([await gate(image('v2')), await gate(image('v9'), image('v9'))], ['', '']);
    });

    it('fails for another template, and names the field', async () => {
      staging(clusterWith(image('v1'), image('v2')));
      assert.equal(await gate(image('v3')), 'its own differs in image.version');
      assert.equal(
        await gate(image('v2', { disks: [{ size: '60Gi' }] })),
        'its own differs in disks[0].size',
      );
    });

    it('fails while the trial runs, after it failed, and after an undo', async () => {
      staging(clusterWith(image('v1')).apply(image('v2')).run('3m'));
      assert.match(await gate(image('v2')), /for the soak yet/);
      const broken = image('v2', { userData: 'fault: PodsFail' });
      staging(clusterWith(image('v1'), broken));
      assert.match(await gate(broken), /^it failed in the pool general/);
      const undone = clusterWith(image('v1'), image('v2'));
      staging(undone.undo(undone.revisions()[0].name).run('1m'));
      assert.match(await gate(image('v2')), /^it was undone/);
    });

    it('remembers an undo after the next one', async () => {
      const world = clusterWith(image('v1'), image('v2'));
      const [first] = world.revisions();
      world.undo(first.name).run('30m').apply(image('v3')).run('30m');
      staging(world.undo(first.name).run('30m'));
      assert.match(await gate(image('v2')), /^it was undone/);
      writeFiles(dir, { 'pools.yaml': yaml(image('v1')) });
      assert.match(
        (await cli('promote', 'pools.yaml', '--from', 'staging.json')).stdout,
        /has the proved image already/,
      );
    });

    it('goes by the latest verdict of a pool on the template', async () => {
      const world = clusterWith(image('v1'));
      world.cloud.faultFor = () => 'PodsFail';
      world.apply(image('v2')).runUntil(w.halted).run('10m');
      world.cloud.faultFor = () => undefined;
      staging(world.apply(smallPool('general', { labels: { try: 'two' } })).run('1h'));
      assert.equal(await gate(image('v2')), '');
    });

    it('judges a template whose pools are elsewhere, or that no pool uses yet', async () => {
      staging(clusterWith(image('v1')));
      for (const after of [[image('v9')], [image('v1'), template('next', { image: { version: 'v9' } })]]) {
        writeFiles(dir, { 'old.yaml': yaml(image('v1')), 'pools.yaml': yaml(...after) });
        assert.equal(
          (await cli('plan', 'pools.yaml', '--base-path', 'old.yaml', '--require-proved', 'staging.json'))
            .code,
          3,
        );
      }
    });

    it('judges an unchanged template on an architecture that is new for it', async () => {
      staging(clusterWith(image('v1')));
      const here = new World();
      here.cloud.images = { amd64: 'a', arm64: 'b' };
      here.apply(image('v1'), smallPool(), w.web(4)).run('10m');
      const onArm = w.pool('general', { requirements: [w.only(labels.arch, 'arm64')] });
      writeFiles(dir, { 'here.json': snapshotText(here), 'pools.yaml': yaml(image('v1'), onArm) });
      const { stderr } = await cli(
        'plan',
        'pools.yaml',
        '--snapshot',
        'here.json',
        '--require-proved',
        'staging.json',
      );
      assert.match(stderr, /it is not proved on arm64/);
    });

    it('takes no images for a newer Kubernetes as proof', async () => {
      staging(clusterWith(template()), { kubernetesVersion: 'v1.34.0' });
      writeFiles(dir, {
        'here.json': snapshotText(clusterWith(image('v1')), { kubernetesVersion: 'v1.33.0' }),
      });
      const pinned = template('default', { image: { ids: { amd64: 'ami-1' } } });
      assert.match(
        await gate(pinned, image('v1'), '--snapshot', 'here.json'),
        /runs Kubernetes 1\.34, and this cluster 1\.33/,
      );
      writeFiles(dir, { 'pools.yaml': yaml(template('default', { image: { kubernetesVersion: '1.33' } })) });
      assert.match(
        (await cli('promote', 'pools.yaml', '--from', 'staging.json')).stderr,
        /is for Kubernetes 1\.33, and staging runs 1\.34/,
      );
    });

    it('allows for what each cluster has its own of', async () => {
      const aws = (name) => ({
        aws: { instanceProfile: name, subnets: [{ id: name }], securityGroups: [{ id: name }] },
      });
      staging(clusterWith(image('v2', aws('staging'))));
      assert.equal(await gate(image('v2', aws('production')), image('v1', aws('production'))), '');
    });

    it('fails where latest is another image here, or the nodes have another architecture', async () => {
      const larger = template('default', { disks: [{ size: '60Gi' }] });
      staging(clusterWith(larger, image('v2')));
      const here = (world) => (
        writeFiles(dir, { 'here.json': snapshotText(world) }),
        ['--snapshot', 'here.json']
      );
      const resolving = (amd64) =>
        clusterWith(template()).patch('NodeTemplate', 'default', { status: { images: { amd64 } } });
      assert.equal(await gate(larger, template(), ...here(resolving('ami-1'))), '');
      assert.match(await gate(larger, template(), ...here(resolving('ami-7'))), /differs in .*the image/);

      const onArm = w.pool('general', { requirements: [w.only(labels.arch, 'arm64')] });
      writeFiles(dir, { 'pools.yaml': yaml(image('v2'), onArm) });
      const { stderr } = await cli(
        'plan',
        'pools.yaml',
        ...here(clusterWith(image('v1'))),
        '--require-proved',
        'staging.json',
      );
      assert.match(stderr, /it is not proved on arm64/);
    });

    it('needs every cluster, and says so in the comment', async () => {
      staging(clusterWith(image('v2')));
      writeFiles(dir, {
        'eu.json': snapshotText(clusterWith(image('v1'))),
        'pools.yaml': yaml(image('v2'), smallPool()),
      });
      const { code, stdout } = await cli(
        'plan',
        'pools.yaml',
        '-o',
        'markdown',
        '--require-proved',
        'staging.json',
        'eu.json',
      );
      assert.deepEqual([code, stdout.match(/\S+ has not proved it/g)], [3, ['eu.json has not proved it']]);
      assert.match(
        (await cli('plan', 'pools.yaml', '--require-proved', 'pools.yaml')).stderr,
        /holds no revision/,
      );
    });
  });

  describe('promote', () => {
    const head = 'apiVersion: poolwright.dev/v1\nkind: NodeTemplate\nmetadata: { name: default }\n';
    const promote = (path = 'pools.yaml') => cli('promote', path, '--from', 'staging.json');
    const [released, following] = [
      () => clusterWith(image('v1'), image('v2')),
      () => clusterWith(template()),
    ];
    const ids = '{ amd64: ami-1, amd64-nvidia: ami-1-gpu }';

    for (const [title, source, before, after] of [
      [
        'a version with a comment',
        released,
        'spec:\n  # Why.\n  image:\n    version:   v1  # renovate\n',
        'spec:\n  # Why.\n  image:\n    version:   v2  # renovate\n',
      ],
      ['a quoted version', released, "spec: {image: {version: 'v1'}}", "spec: {image: {version: 'v2'}}"],
      [
        'no version',
        released,
        'spec:\n    image:\n        family: al2023 # os\n\n    # Disks.\n    tags: {}\n',
        'spec:\n    image:\n        family: al2023 # os\n        version: v2\n\n    # Disks.\n    tags: {}\n',
      ],
      [
        'no image, after a script',
        released,
        'spec:\n  userData: |\n    a\n# End.\n',
        'spec:\n  userData: |\n    a\n  image:\n    version: v2\n# End.\n',
      ],
      [
        'an empty image',
        released,
        'spec:\n  image: # None.\n  tags: {}',
        'spec:\n  image: { version: v2 } # None.\n  tags: {}',
      ],
      [
        'only a comment in it',
        released,
        'spec:\n  image: {\n    # None.\n    }',
        'spec:\n  image: { version: v2\n    # None.\n    }',
      ],
      ['no spec', released, '', 'spec:\n  image:\n    version: v2\n'],
      ['an empty spec', following, 'spec: {}\n', `spec: { image: { ids: ${ids} } }\n`],
      [
        'latest',
        following,
        'spec:\n  image:\n    version: latest\n',
        'spec:\n  image:\n    version: latest\n    ids:\n      amd64: ami-1\n      amd64-nvidia: ami-1-gpu\n',
      ],
      [
        'older ids',
        following,
        'spec: { image: { ids: { amd64: ami-0 } } }',
        `spec: { image: { ids: ${ids} } }`,
      ],
    ])
      it(`pins a template with ${title}, after which the gate passes`, async () => {
        staging(source());
        writeFiles(dir, { 'pools.yaml': head + before });
        const { code, stdout, stderr } = await promote();
        assert.equal(code, 0, stderr);
        assert.equal(read(), head + after);
        assert.match(
          stdout,
          /NodeTemplate default in pools\.yaml \(proved in staging by general-\w+ on amd64\)/,
        );
        assert.match((await promote()).stdout, /has the proved image already/);
        writeFiles(dir, { 'all.yaml': `${read()}\n---\n${yaml(smallPool())}` });
        const gate = await cli('plan', 'all.yaml', '--require-proved', 'staging.json');
        assert.equal(gate.stderr.replace(/.*differs in userData\n/, ''), '');
      });

    it('keeps the encoding, the line ends, the mode and a link, and JSON stays JSON', async () => {
      staging(released());
      const text = (version) =>
        `# Caf\u00e9\n${head}spec:\n  image:\n    family: al2023\n${version}`.replaceAll('\n', '\r\n');
      for (const encode of [
        (it) => Buffer.from(`\uFEFF${it}`),
        (it) => Buffer.from(it, 'latin1'),
        (it) => Buffer.from(`\uFEFF${it}`, 'utf16le'),
        (it) => Buffer.from(`\uFEFF${it}`, 'utf16le').swap16(),
      ]) {
        writeFiles(dir, { 'real.yaml': encode(text('')), 'pools.yaml': { link: 'real.yaml' } });
        chmodSync(join(dir, 'real.yaml'), 0o666);
        assert.equal((await promote()).stderr, '');
        assert.deepEqual(readFileSync(join(dir, 'real.yaml')), encode(text('    version: v2\n')));
        assert.deepEqual(
          [
            lstatSync(join(dir, 'pools.yaml')).isSymbolicLink(),
            statSync(join(dir, 'real.yaml')).mode & 0o777,
          ],
          [true, 0o666],
        );
      }
      writeFileSync(
        join(dir, 'list.json'),
        JSON.stringify({ kind: 'List', items: [smallPool(), template()] }, null, 2),
      );
      await promote('list.json');
      assert.deepEqual(JSON.parse(read('list.json')).items, [smallPool(), image('v2')]);
    });

    it('takes the last proved image, and neither one on trial nor one that failed', async () => {
      const world = clusterWith(image('v1'), image('v2'), image('v3', { userData: 'fault: PodsFail' }));
      staging(world.apply(image('v4')).run('2m'));
      writeFiles(dir, { 'pools.yaml': yaml(image('v1'), template('gpu')) });
      assert.match((await promote()).stdout, /NodeTemplate gpu stays as it is/);
      assert.equal(read(), yaml(image('v2'), template('gpu')));
    });

    it('changes no file if one cannot be changed, or nothing is proved', async () => {
      const world = released().apply(template('other', { image: { version: 'v5' } }));
      world.apply(
        smallPool('other', { templateRef: { name: 'other' } }),
        w.deployment('b', 1, { nodeSelector: { [labels.pool]: 'other' } }),
      );
      staging(world.run('20m'));
      const shared = `kind: List\nitems:\n${['other', 'third'].map((name, at) => `- { apiVersion: poolwright.dev/v1, kind: NodeTemplate, metadata: { name: ${name} }, spec: { image: ${at ? '*it' : '&it { version: v1 }'} } }\n`).join('')}`;
      const files = { 'pools/a.yaml': yaml(image('v1')), 'pools/b.yaml': shared };
      writeFiles(dir, files);
      assert.match((await promote('pools')).stderr, /b\.yaml:3:\d+: .*anchor.*spec\.image\.version: v5/);
      staging(new World());
      assert.match((await promote('pools')).stderr, /staging has proved none of the templates/);
      assert.deepEqual(
        [Object.keys(files).map(read), readdirSync(join(dir, 'pools')).length],
        [Object.values(files), 2],
      );
    });
  });

  describe('is refused', () => {
    async function errorOf(objects, ...args) {
      writeFiles(dir, { 'pools.yaml': yaml(...objects) });
      const { code, stderr } = await cli(args[0] ?? 'validate', 'pools.yaml', ...args.slice(1));
      assert.equal(code, stderr ? 1 : 0);
      return stderr;
    }
    const rolling = (name, rollout) => w.pool(name, { rollout });

    it('for a cycle or an unknown name in rollout.after', async () => {
      const [a, b] = [rolling('staging', { after: ['general'] }), rolling('general', { after: ['staging'] })];
      assert.match(
        await errorOf([template(), a, b]),
        /pools\.yaml:\d+:\d+: .*cycle.*general after staging after general/,
      );
      assert.match(await errorOf([template(), rolling('a', { after: ['a'] })]), /a after a/);
      assert.match(
        await errorOf([template(), w.pool('stagin'), b]),
        /which is missing; did you mean "stagin"/,
      );
      assert.equal(await errorOf([template(), w.pool('staging'), b]), '');
      const following = rolling('general', { after: ['staging'], followImage: true });
      assert.match(
        await errorOf([template(), w.pool('staging'), following]),
        /set rollout\.followImage there too/,
      );
    });

    it('for an analysis that could never fail or never pass', async () => {
      const analysed = (bounds) => [
        template(),
        rolling('a', { analysis: [{ name: 'a', query: 'up', ...bounds }] }),
      ];
      assert.match(await errorOf(analysed({})), /give min, max or both/);
      assert.match(await errorOf(analysed({ min: 2, max: 1 })), /min is above max/);
      for (const query of ['up{node=~"${nodes}"}', 'up{node="$node"}'])
        assert.match(await errorOf(analysed({ query, max: 1 })), /write \$nodes/);
      assert.equal(await errorOf(analysed({ max: 0.1 })), '');
    });

    it('for a Kubernetes version outside the skew policy', async () => {
      staging(new World(), { kubernetesVersion: 'v1.34.3-eks-1' });
      const at = (kubernetesVersion) => [template('default', { image: { kubernetesVersion } }), w.pool()];
      for (const args of [
        ['plan', '--snapshot', 'staging.json'],
        ['validate', '--catalog', 'staging.json'],
      ]) {
        assert.match(
          await errorOf(at('1.35'), ...args),
          /pools\.yaml:7:5: .*newer than the control plane's 1\.34; upgrade/,
        );
        assert.match(await errorOf(at('1.30'), ...args), /give 1\.31 or later/);
        assert.equal((await errorOf(at('1.31'), ...args)) + (await errorOf(at('1.34'), ...args)), '');
      }
      assert.match(await errorOf(at(1.34)), /quote/);
      await errorOf(at('1.99'), 'plan');
      assert.equal((await cli('plan', 'pools.yaml', '--fail-on', 'SkewUnchecked')).code, 3);
    });
  });
});
