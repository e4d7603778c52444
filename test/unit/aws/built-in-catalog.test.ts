import assert from 'node:assert/strict';
import { catalogSchema, labels } from '../../../crds/index.js';
import { builtInCatalog } from '../../../operator/cloud/aws/built-in-catalog.js';
import { machineShape } from '../../../operator/cloud/planning/index.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { deployment, only, pool, template } from '../../support/objects/index.js';
import { awsBlock, awsTemplate } from './connection.js';

describe('the built-in table of EC2', () => {
  const folder = useFolders();
  const { instanceTypes } = catalogSchema.parse(builtInCatalog(['us-east-1a']));
  const typeOf = (wanted: string) => instanceTypes.find(({ name }) => name === wanted)!;

  it('has shapes, GPUs and prices', () => {
    const { capacity, offerings } = typeOf('g4dn.xlarge');
    assert.deepEqual([instanceTypes.length, offerings[0].price], [1345, 0.526]);
    assert.deepEqual(capacity, { cpu: 4, memory: '15155Mi', pods: 29, 'nvidia.com/gpu': 1 });
  });

  it('tells how many pods a reserved interface costs, though it lists no interfaces', () => {
    const reserving = awsTemplate({ aws: { ...awsBlock, cni: { reservedENIs: 1 } } });
    const podsOf = (name) => machineShape(typeOf(name), reserving).allocatable.pods;
    assert.deepEqual(['t3.medium', 'm5.large', 'm5.4xlarge', 'm6i.32xlarge'].map(podsOf), [12, 20, 205, 688]);
  });

  it('lets plan work on a template for AWS with no catalog, and says what it is', async () => {
    const planOf = async (spec, requirements = []) => {
      const cwd = folder({
        'pools/template.json': JSON.stringify(template('default', spec)),
        'pools/pool.json': JSON.stringify(pool('general', { requirements })),
        'web.json': JSON.stringify(deployment('web', 1)),
      });
      const { stdout, stderr } = await callCli(['plan', 'pools', '--add', 'web.json', '-o', 'json'], { cwd });
      assert.equal(stderr, '');
      const { launch, warnings } = JSON.parse(stdout);
      return `${launch[0].instanceType} ${launch[0].zone} ${warnings.find((it) => it.reason === 'DefaultCatalog').message}`;
    };
    assert.match(
      await planOf({ aws: awsBlock }),
      /^c\w+\.large us-east-1a .*us-east-1 from 2026-07-20, which only rank types elsewhere/,
    );
    assert.match(await planOf({ aws: awsBlock }, [only(labels.zone, 'eu-west-1c')]), / eu-west-1c /);
    assert.match(await planOf({}), /^compute.small local-/);
  });
});
