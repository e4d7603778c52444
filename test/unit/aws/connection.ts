import assert from 'node:assert/strict';
import { pino } from 'pino';
import { NodeTemplate } from '../../../crds/index.js';

process.env.AWS_EC2_METADATA_DISABLED = 'true';
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };

/** The only way that tests configure an AWS client: dummy credentials, and an endpoint on loopback. */
export function connectionTo(endpoint: string) {
  assert.equal(new URL(endpoint).hostname, '127.0.0.1');
  return { endpoint, region: 'us-east-1', credentials: { ...credentials } };
}

/** The same for the command line, with none of the user's AWS settings. */
export const environmentFor = (endpoint: string) => ({
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((key) => (key.startsWith('AWS_') ? [[key, undefined]] : [])),
  ),
  AWS_ENDPOINT_URL: connectionTo(endpoint).endpoint,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
});

export const silent = pino({ enabled: false });

export const awsBlock = {
  instanceProfile: 'nodes',
  subnets: [{ tags: { tier: 'private' } }],
  securityGroups: [{ tags: { tier: 'private' } }],
};

export const awsTemplate = (spec: object = {}) => NodeTemplate.spec.parse({ aws: awsBlock, ...spec });
