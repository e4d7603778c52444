import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { checkArchive } from '../../../operator/sandbox/real/archives.js';
import { useFolders } from '../../support/cli.js';
import { type ArchiveOptions, imageArchive } from '../../support/image-archive.js';

describe("a user's image archive", () => {
  const folder = useFolders();
  const host = { architecture: 'amd64', env: { PATH: process.env.PATH } };
  const archive = (options: Partial<ArchiveOptions> = {}) =>
    imageArchive(folder(), { root: folder({ app: 'text' }), architecture: 'amd64', ...options });
  const refused = (file: string, message: RegExp) =>
    assert.rejects(checkArchive(file, host), { name: 'SandboxError', message });
  const rewritten = (file: string, change: (bytes: Buffer) => Buffer) => {
    fs.writeFileSync(file, change(fs.readFileSync(file)));
    return file;
  };
  const oci = (annotations: object) =>
    archive({
      members: { 'manifest.json': null, 'index.json': JSON.stringify({ manifests: [{ annotations }] }) },
    });

  it('is taken plain or with gzip, by its full path', async () => {
    for (const file of [archive(), rewritten(archive(), gunzipSync)])
      assert.equal(await checkArchive(path.relative('.', file), host), file);
  });

  it('is taken in the OCI layout', async () => {
    for (const key of ['io.containerd.image.name', 'org.opencontainers.image.ref.name']) {
      const file = oci({ [key]: 'localhost/app:1' });
      assert.equal(await checkArchive(file, host), file);
    }
  });

  it('is refused if it is missing, or a folder', async () => {
    await refused(path.join(folder(), 'typo.tar'), /typo\.tar: no such file/);
    await refused(folder(), /no such file/);
  });

  it('is refused if it is cut short, or holds no image', async () => {
    const cut = rewritten(archive(), (bytes) => gunzipSync(bytes).subarray(0, 3000));
    for (const file of [cut, archive({ members: { 'manifest.json': null } })])
      await refused(file, /not a whole image archive/);
  });

  it("is refused if its manifest is not an image's, or names a layer that it lacks", async () => {
    for (const members of [{ 'manifest.json': '{"name": "a web app"}' }, { 'layer.tar': null }])
      await refused(archive({ members }), /not a whole image archive/);
  });

  it('is refused if no pod could name its image', async () => {
    for (const file of [archive({ tags: null }), oci({})])
      await refused(file, /no image in it has a name; save it by name/);
  });

  it('is refused if it was built for another processor', async () => {
    await refused(
      archive({ architecture: 'arm64' }),
      /app:1 is for arm64, and this host is amd64; .*linux\/amd64/,
    );
  });
});
