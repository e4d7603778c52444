// `npm run test:eks`: launches, rolls and removes two small nodes on a real cluster that runs poolwright. It costs money,
// so it needs every name spelt out and --yes, and it reads no kubeconfig but the one that it is given.
import { parseArgs } from 'node:util';
import { EC2 } from '@aws-sdk/client-ec2';
import { EKS } from '@aws-sdk/client-eks';
import { connect, messageOf } from '../../operator/sdk/index.js';
import { mostCost, Scenario, terms } from './scenario.js';

const usage = `Usage: npm run test:eks -- --cluster-name NAME --kubeconfig FILE [--context NAME] --template NAME --yes

${terms}
It copies the NodeTemplate that you name, and changes nothing that exists.
AWS_REGION and your AWS credentials are used to describe the cluster, instances and volumes.`;

async function main() {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const text = { type: 'string' } as const;
  const options = {
    ...{ 'cluster-name': text, kubeconfig: text, context: text, template: text, yes: { type: 'boolean' } },
    image: { ...text, default: 'public.ecr.aws/eks-distro/kubernetes/pause:3.7' },
    soak: { ...text, default: '1m' },
  } as const;
  const {
    'cluster-name': name,
    kubeconfig,
    context,
    template,
    yes,
    image,
    soak,
  } = parseArgs({ options }).values;
  if (!name || !kubeconfig || !template || !yes) {
    console.error(usage);
    return 2;
  }

  const client = await connect({ kubeconfig, context });
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.on(signal, () => stop.abort(new Error(`Stopped by ${signal}.`)));
  try {
    const { endpoint = '' } = (await new EKS({}).describeCluster({ name })).cluster ?? {};
    if (new URL(endpoint).host !== new URL(client.server).host)
      throw new Error(
        `The kubeconfig leads to ${client.server}, and ${name} is at ${endpoint}. Correct --context.`,
      );
    const scenario = await Scenario.prepare({ client, ec2: new EC2({}), template, image, soak });
    console.log(`${terms}\nEverything that it makes is named ${scenario.name}.`);
    const results = await scenario.run(stop.signal);
    const failed = results.filter((passed) => !passed).length;
    console.log(`The machines cost about $${scenario.cost.toFixed(2)}, of at most $${mostCost}.`);
    console.log(`${results.length - failed} passed, ${failed} failed`);
    return failed > 0 ? 1 : 0;
  } finally {
    client.close();
  }
}

process.exitCode = await main().catch((error) => (console.error(`error: ${messageOf(error)}`), 1));
