import assert from 'node:assert/strict';
import { catalogSchema } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import { parseUserData } from '../../../operator/cloud/local/user-data.js';
import { parseLocalCloudConfig } from '../../../operator/cloud/local/config.js';
import { offering } from '../../support/launch.js';

describe("the local cloud's settings", () => {
  it('ships a valid catalog', () => {
    assert.deepEqual(catalogSchema.parse(localCatalog), localCatalog);
  });

  it('reads userData as editors save it', () => {
    assert.deepEqual(parseUserData('\uFEFF---\r\n# slow\r\nbootSeconds: 5\r\nfault: PodsFail\r\n'), {
      bootSeconds: 5,
      agentSeconds: 0.3,
      fault: 'PodsFail',
    });
    for (const blank of ['', '\n', '# nothing\n', '---\n']) assert.equal(parseUserData(blank).bootSeconds, 1);
  });

  it("reads a static pod's requests", () => {
    assert.deepEqual(parseUserData('staticPod: cpu=0.6, memory=1Gi').staticPod, {
      cpu: 600,
      memory: 2 ** 30,
    });
  });

  for (const [text, message] of [
    ['bootSeconds: 1\nfault: Broken', /line 2: fault: expected one of NeverJoins, KubeletStopped, NotReady/],
    ['\n\nattachlimit: 5', /line 3: unknown key "attachlimit".*attachLimit/],
    ['staticPod: 600m', /line 1: staticPod: expected requests such as cpu=600m,memory=1Gi/],
    ['attachLimit: -1', /line 1: attachLimit: expected a whole number/],
    ['bootSeconds: *anchor', /line 1: bootSeconds: expected a number/],
    ['fault: NotReady\nfault: PodsFail', /line 2: not valid YAML \(duplicate key\)/],
    ['#!/bin/bash\nexport KEY=hunter2', /^(?!.*hunter2).*line 2: not a map/],
  ] as const) {
    it(`rejects the userData ${JSON.stringify(text)} with its line and cause`, () => {
      assert.throws(() => parseUserData(text), { name: 'TemplateRejected', message, path: ['userData'] });
    });
  }

  it('rejects deep nesting before it is parsed, which could end the process', () => {
    for (const level of ['[', '{', '- ', '? ', '[a: ', '- a: [', '? - '])
      assert.throws(
        () => parseUserData(`\n${level.repeat(8000)}x\nb: 1`),
        /line 2: nested too deeply/,
        level,
      );
  });

  it('takes sold-out offerings by line, with commas or as a YAML list', () => {
    for (const soldOut of [
      '*/local-a/spot\r\narm.*/*/*',
      '*/local-a/spot, arm.*/*/*',
      '- "*/local-a/spot" # dry\n- arm.*/*/*',
    ]) {
      const cloudConfig = parseLocalCloudConfig({ soldOut });
      const offerings = [
        offering('gpu.large', 'local-a', 'spot'),
        offering('arm.small'),
        offering(),
        offering('armx1'),
      ];
      assert.deepEqual(offerings.map(cloudConfig.isSoldOut), [true, true, false, false]);
    }
  });

  it('refuses a configuration that it would otherwise ignore', () => {
    assert.throws(
      () => parseLocalCloudConfig({ soldOut: 'general.small' }),
      /"general.small" in soldOut is not type/,
    );
    assert.throws(() => parseLocalCloudConfig({ soldout: '*/*/*' }), /"soldout" is unknown/);
  });
});
