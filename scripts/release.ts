// npm run release -- FOLDER --image REPOSITORY [--tag vX.Y.Z]
// Builds what a release publishes, apart from the image. It publishes nothing.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { parse, parseDocument, stringify } from 'yaml';
import { defaultNamespace, resources } from '../crds/index.js';
import { crdYaml } from '../operator/cli/crd-yaml.js';
import { findPrograms } from '../test/support/programs.js';

const usage = 'Run: npm run release -- FOLDER --image ghcr.io/OWNER/poolwright [--tag v1.2.3]';
const read = (path: string): string => readFileSync(path, 'utf8');
const run = (program: string, ...args: string[]): string =>
  execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: 2 ** 26 });

function agreedVersion(tag: string | undefined): string {
  const versionIn = (path: string, field = 'version'): string =>
    String((parse(read(path)) as Record<string, unknown>)[field]);
  const version = versionIn('package.json');
  const others = {
    'package-lock.json': versionIn('package-lock.json'),
    'the version in deploy/chart/Chart.yaml': versionIn('deploy/chart/Chart.yaml'),
    'the appVersion in deploy/chart/Chart.yaml': versionIn('deploy/chart/Chart.yaml', 'appVersion'),
    'the first heading of CHANGELOG.md': /^## (\S+)/m.exec(read('CHANGELOG.md'))?.[1] ?? 'none',
    'the tag': tag?.replace(/^v/, '') ?? version,
  };
  // A trial build, with no tag, may hold changes that have no version yet.
  const wrong = Object.entries(others).filter(
    ([, it]) => it !== version && !(tag === undefined && it === 'Unreleased'),
  );
  if (wrong.length > 0)
    throw new Error(
      `package.json has the version ${version}, but ${wrong.map(([place, it]) => `${place} has ${it}`).join(', and ')}. Make them agree.`,
    );
  return version;
}

/** The chart, with the released image as its default. */
function chartFor(image: string, scratch: string): string {
  const chart = join(scratch, 'chart');
  cpSync('deploy/chart', chart, { recursive: true });
  const values = parseDocument(read(join(chart, 'values.yaml')));
  values.setIn(['image', 'repository'], image);
  writeFileSync(join(chart, 'values.yaml'), String(values));
  return chart;
}

/** By file. The one for AWS names variables, which `envsubst` or Flux's `postBuild` fills in. */
function plainManifests(helm: string, chart: string): Record<string, string> {
  const namespace = stringify({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: {
      name: defaultNamespace,
      annotations: {
        // It holds the revisions, which must outlive the operator.
        'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false',
      },
    },
  });
  const render = (...values: string[]): string =>
    namespace +
    run(
      helm,
      'template',
      'poolwright',
      chart,
      '--namespace',
      defaultNamespace,
      ...values.flatMap((it) => ['--set', it]),
    ).replace(/^ *app\.kubernetes\.io\/managed-by: Helm\n/gm, '');
  // The chart's schema checks the form of a region, so a variable goes in afterwards.
  const aws = render(
    'cloud=aws',
    'clusterName=CLUSTER_NAME',
    'aws.region=xx-region-0',
    'aws.interruptionQueue=INTERRUPTION_QUEUE',
  );
  return {
    'crds.yaml': resources.map(crdYaml).join(''),
    'install-local.yaml': render('cloud=local'),
    'install-aws.yaml': aws
      .replace(/=(CLUSTER_NAME|INTERRUPTION_QUEUE)\b/g, '=${$1}')
      .replace('xx-region-0', '${AWS_REGION}'),
  };
}

async function release(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { image: { type: 'string' }, tag: { type: 'string' } },
  });
  const [given] = positionals;
  if (given === undefined || positionals.length > 1 || values.image === undefined) throw new Error(usage);
  if (!/^[a-z\d][a-z\d.-]*(:\d+)?(\/[a-z\d][a-z\d._-]*)+$/.test(values.image))
    throw new Error(`--image must be a repository in lower case, with no tag. ${usage}`);
  const version = agreedVersion(values.tag);
  const folder = resolve(process.env.INIT_CWD ?? '.', given);
  if (existsSync(folder) && readdirSync(folder).length > 0)
    throw new Error(`${given} is not empty. Name a new folder.`);

  const { helm } = await findPrograms(['helm']);
  mkdirSync(dirname(folder), { recursive: true });
  // The folder appears whole, or not at all.
  const scratch = mkdtempSync(`${folder}.partial-`);
  try {
    const out = join(scratch, 'out');
    mkdirSync(out);
    run('npm', 'pack', '--silent', '--pack-destination', out);
    const chart = chartFor(values.image, scratch);
    run(helm, 'package', chart, '--destination', scratch);
    // npm gives the package the same name.
    renameSync(join(scratch, `poolwright-${version}.tgz`), join(out, `poolwright-chart-${version}.tgz`));
    for (const [name, text] of Object.entries(plainManifests(helm, chart)))
      writeFileSync(join(out, name), text);
    const sums = readdirSync(out)
      .sort()
      .map(
        (name) =>
          `${createHash('sha256')
            .update(readFileSync(join(out, name)))
            .digest('hex')}  ${name}\n`,
      );
    writeFileSync(join(out, 'SHA256SUMS'), sums.join(''));
    renameSync(out, folder);
    process.stdout.write(sums.join(''));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

await release().catch((error: unknown) => {
  process.stderr.write(`error: ${(error as Error).message}\n`);
  process.exitCode = 1;
});
