import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { renderChart } from '../../support/chart.js';
import { runCli, useFolders } from '../../support/cli.js';
import { forbidding } from '../../support/forbidding.js';

const examplesOf = (page) =>
  [...readFileSync(page, 'utf8').matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
const [values, template, pool] = examplesOf('docs/eks.md');

describe('the EKS guide', () => {
  const folder = useFolders();

  it('has a valid template, which validate refuses past 16 KB without loading the AWS SDK', async () => {
    const nodeArgs = forbidding(/^@aws-sdk/);
    const cwd = folder({ 'good.yaml': template, 'big.yaml': `${template}    # ${'x'.repeat(15_000)}\n` });
    const [good, big] = await Promise.all(
      ['good.yaml', 'big.yaml'].map((file) => runCli(['validate', file], { cwd, nodeArgs })),
    );
    assert.deepEqual([good.code, good.stderr, big.code], [0, '', 1]);
    assert.match(big.stderr, /big.yaml:1[23].*16 KB.*shorten it/s);
  });

  it('has a pool that plans a first node with no account', async () => {
    const cwd = folder({
      'pools.yaml': `${template}---\n${pool}`,
      'empty.json': '{"apiVersion":"v1","kind":"List","items":[]}',
    });
    const { code, stdout } = await runCli(['plan', 'pools.yaml', '--snapshot', 'empty.json', '-o', 'json'], {
      cwd,
    });
    assert.equal(code, 0);
    assert.match(
      JSON.parse(stdout)
        .launch.map(({ instanceType }) => instanceType)
        .join(),
      /^[cmr][5-9]\w*\.\w+$/,
    );
  });

  it('goes with each example of the AWS page', async () => {
    const objects = examplesOf('docs/aws.md').map((text, at) => {
      const { spec, ...object } = parse(text.startsWith('# A pool') ? pool : template);
      const { aws, ...rest } = parse(text);
      const merged = { ...spec, ...rest, ...(aws && { aws: { ...spec.aws, ...aws } }) };
      return stringify({ ...object, metadata: { name: `example-${at}` }, spec: merged });
    });
    assert.equal(objects.length, 7);
    const cwd = folder({ 'all.yaml': [template, ...objects].join('---\n') });
    const { code, stderr } = await runCli(['validate', 'all.yaml'], { cwd });
    assert.deepEqual([code, stderr], [0, '']);
  });

  it('has values that install the operator for Pod Identity, or with a role for IRSA', async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Helm.
    const given = parse(values);
    const roleArn = 'arn:aws:iam::111122223333:role/poolwright';
    const all = async (kind, more = {}) =>
      (await renderChart({ ...given, aws: { ...given.aws, ...more } })).filter((it) => it.kind === kind);
    const [operator, ...others] = await all('Deployment');
    const { args, env, image } = operator.spec.template.spec.containers[0];
    assert.match(image, /^registry\.example\.com\//);
    assert.deepEqual([others, env], [[], [{ name: 'AWS_REGION', value: 'us-east-1' }]]);
    assert.deepEqual(args.slice(1, 4), [
      '--cloud=aws',
      '--cluster-name=prod',
      '--interruption-queue=poolwright-prod',
    ]);
    const [account] = await all('ServiceAccount', { roleArn });
    assert.deepEqual(account.metadata.annotations, { 'eks.amazonaws.com/role-arn': roleArn });
    await assert.rejects(renderChart({ cloud: 'aws' }), /needs aws.region/);
    await assert.rejects(renderChart({ aws: { roleArn } }), /are for cloud: aws/);
  });
});
