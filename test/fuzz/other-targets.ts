// The smaller parsers: of what Git, AWS and tenants send, of stored records, and of Karpenter's manifests.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { GitSource, historySchema, memorySchema, salvage } from '../../crds/index.js';
import { parseAddress } from '../../gitops/git/address.js';
import { GitError } from '../../gitops/git/git.js';
import { parseTree } from '../../gitops/git/objects.js';
import { parseManifests, parseObjects } from '../../gitops/load/index.js';
import { applyPatches } from '../../gitops/patches/index.js';
import { readNotice } from '../../operator/cloud/aws/interruptions.js';
import { userDataFor } from '../../operator/cloud/aws/user-data/index.js';
import { TemplateRejected } from '../../operator/cloud/cloud.js';
import { convert, isConvertible } from '../../operator/karpenter/index.js';
import { deviceSelector } from '../../operator/snapshot/devices/selector.js';
import * as w from '../support/world/index.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { example, everyField, fileOf, isPlaced, texts, yamlTokens, type Target } from './inputs.js';
import { asJson, editedText, editedValues, rawBytes } from './mutation.js';

/** For a parser that answers bad input with a value that says so. */
const refusal = new Error('refused');
const isRefusal = (error) => error === refusal;

const mime = (...parts) =>
  `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n${parts.map(([type, body]) => `--B\nContent-Type: ${type}\n\n${body}\n`).join('')}--B--\n`;
const nodeConfig =
  'apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    flags: [--v=2]\n';
const userData = {
  al2023: [
    '#!/bin/sh\necho hi\n',
    nodeConfig,
    mime(['text/x-shellscript', '#!/bin/sh'], ['application/node.eks.aws', nodeConfig]),
  ],
  bottlerocket: ['[settings.kubernetes]\nevent-qps = 5\n[settings.kubernetes.node-labels]\n"a/b" = "c"\n'],
};
const bootTokens = [
  ...yamlTokens,
  '--B\n',
  '--B--',
  'Content-Type: ',
  'Content-Transfer-Encoding: base64\n',
  ' = ',
  '[[',
  '.',
  "'''",
];

export const otherTargets: Record<string, () => Target> = {
  addresses: () => ({
    inputs: texts(
      'https://me:s3cret@host.test/a/b.git|ssh://git@host.test:22/a|git@host.test:a/b|https://[::1]/a',
      ':|@|/|//|?|#|%|%0a|-|--|[|]|\\| |\n|.',
    ),
    run(text) {
      const { url } = parseAddress(text, false);
      assert.doesNotMatch(
        url,
        /^-|\p{Cc}|^\w+:\/\/[^/@]*:[^/@]*@/u,
        'git could take it for an option, or it has a password.',
      );
    },
    refuses: (error) => error instanceof GitError,
  }),

  trees: () => ({
    inputs: texts(
      `100644 a.yaml\0${'i'.repeat(20)}40000 pools\0${'j'.repeat(20)}`,
      '\0| |120000 |160000 |/|..',
    ),
    run: (text) => parseTree('0'.repeat(40), Buffer.from(text, 'latin1')),
    refuses: (error) => / is missing or damaged$/.test(error.message),
  }),

  'device-selectors': () => ({
    inputs: editedText(
      fc.constantFrom(
        "device.driver == 'gpu.test' && device.attributes['gpu.test'].model.matches('^a[0-9]+$')",
        "device.capacity['gpu.test'].memory.compareTo(quantity('20Gi')) >= 0",
        "cel.bind(a, device.attributes['gpu.test'], a.version.isGreaterThan(semver('1.0.0')) || [1, 2].exists(n, n == a.cores))",
      ),
      [
        '(',
        ')',
        '[',
        ']',
        '.',
        '!',
        '-',
        '?',
        ':',
        "'",
        '"',
        '\\',
        ' + ',
        ' || ',
        '.?',
        '.all(x, ',
        '.map(x, [x, x])',
        '9',
        '*',
        '{',
      ],
    ),
    run(expression) {
      const attributes = { model: { string: 'a100' }, cores: { int: 2 }, version: { version: '1.2.3' } };
      const selector = deviceSelector(expression);
      const selected = selector.test({
        id: 'd',
        driver: 'gpu.test',
        attributes,
        capacity: { memory: { value: '40Gi' } },
      });
      if (selector.fault !== undefined || typeof selected === 'string') throw refusal;
      assert.equal(typeof selected, 'boolean');
    },
    refuses: isRefusal,
  }),

  'user-data': () => ({
    inputs: fc.oneof(
      ...Object.entries(userData).map(([family, samples]) =>
        fc.record({ family: fc.constant(family), text: editedText(fc.constantFrom(...samples), bootTokens) }),
      ),
    ),
    run: ({ family, text }) =>
      userDataFor({
        cluster: {
          name: 'prod',
          endpoint: 'https://api.test',
          certificateAuthority: 'Q0E=',
          serviceCidr: '172.20.0.0/16',
          version: '1.34',
        },
        type: { capacity: { pods: 29 }, overhead: { cpu: '70m', memory: '674Mi' } },
        labels: {},
        taints: [],
        template: { ...awsTemplate({ image: { family } }), userData: text },
      }),
    refuses: (error) => error instanceof TemplateRejected,
  }),

  notices: () => ({
    inputs: fc.oneof(
      rawBytes,
      editedValues([
        [
          {
            source: 'aws.ec2',
            'detail-type': 'EC2 Spot Instance Interruption Warning',
            detail: { 'instance-id': 'i-0123456789abcdef0' },
          },
        ],
        [
          {
            source: 'aws.health',
            'detail-type': 'AWS Health Event',
            detail: {
              service: 'EC2',
              eventTypeCategory: 'scheduledChange',
              affectedEntities: [{ entityValue: 'i-01234567' }],
            },
          },
        ],
      ]).map(asJson),
    ),
    run(text) {
      const notice = readNotice(text);
      if (!notice) throw refusal;
      for (const id of notice.ids) assert.match(id, /^i-[\da-f]+$/);
    },
    refuses: isRefusal,
  }),

  // What is salvaged of a damaged record must itself be sound, as it is written back.
  records() {
    const { memory } = w.serving(3).apply(w.disk('30Gi')).runUntil(w.hasEvicted).run('1m').step;
    return {
      inputs: fc.oneof(rawBytes, editedValues([[JSON.parse(JSON.stringify(memory))]]).map(asJson)),
      run(text) {
        const [{ fault }] = [memorySchema, historySchema].map((schema) => {
          const salvaged = salvage(schema, text);
          assert.equal(salvage(schema, JSON.stringify(salvaged.value)).fault, undefined);
          return salvaged;
        });
        if (fault !== undefined) throw refusal;
      },
      refuses: isRefusal,
    };
  },

  patches() {
    const manifests = parseManifests([fileOf(everyField)]);
    const pointer = texts(
      '/spec/weight|/spec/requirements/0/values/-|/metadata/labels/a~1b',
      '/|~|~0|-|0|__proto__|constructor|length|9',
    );
    const op = fc.constantFrom('add', 'remove', 'replace', 'move', 'copy', 'test');
    const value = fc.oneof(fc.nat(100), fc.jsonValue({ maxDepth: 2 }));
    const path = fc.oneof(fc.constant('/spec/weight'), pointer);
    const operation = fc.record({ op, path, from: pointer, value }, { requiredKeys: ['op', 'path'] });
    return {
      inputs: fc.array(operation, { maxLength: 2 }),
      run(patch) {
        const patches = [{ target: { kind: 'NodePool' }, patch }];
        const { data } = GitSource.spec.safeParse({ url: 'https://git.test/a', patches });
        if (!data) throw refusal;
        applyPatches(manifests, data.patches);
        assert.deepEqual(Object.keys(Object.prototype), []);
      },
      refuses: (error) => isRefusal(error) || isPlaced(error),
    };
  },

  karpenter: () => ({
    inputs: editedValues([parseObjects(fileOf(example('karpenter/karpenter.yaml')))]).map(asJson),
    run(text) {
      const objects = parseObjects(fileOf(Buffer.from(text).toString('latin1'))).filter(isConvertible);
      const { manifests, faults } = convert(objects.map((object) => ({ object, file: 'input.yaml' })));
      if (faults.length > 0) throw refusal;
      JSON.stringify(manifests);
    },
    refuses: (error) => isRefusal(error) || isPlaced(error),
  }),
};
