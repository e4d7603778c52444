import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { ProgramCache } from '../../../operator/sandbox/programs/cache.js';
import { unpackWithApt } from '../../../operator/sandbox/programs/debian.js';
import { useFolders } from '../../support/cli.js';
import { type ProgramName, sources } from '../../support/program-sources.js';

// The unpacking runs GNU env, as apt exists only on Linux.
if (process.platform === 'linux')
  describe("unpacking Debian's packages", () => {
    const folder = useFolders();

    /** `packages` has the body of a shell script for each `package/path`. apt-get and dpkg-deb are stand-ins. */
    async function unpack(names: ProgramName[], packages: Record<string, string>) {
      const wanted = names.map((name) => ({ ...sources[name], name }));
      const scripts = Object.entries(packages).map(([file, body]) => [file, `#!/bin/sh\n${body}\n`]);
      const mirror = folder(Object.fromEntries(scripts));
      execFileSync('chmod', ['-R', '+x', mirror]);
      const bin = folder({
        'apt-get': `#!/bin/sh
          [ "$5" = download ] || exit 0
          echo "$6" >>"$MIRROR/downloads"
          [ -d "$MIRROR/$6" ] || { echo "E: Unable to locate package $6"; exit 100; }
          tar -cf "$6_1.0_all.deb" -C "$MIRROR/$6" .`,
        'dpkg-deb': '#!/bin/sh\nmkdir -p "$3" && tar -xf "$2" -C "$3"',
      });
      execFileSync('chmod', ['-R', '+x', bin]);
      const cache = new ProgramCache({ XDG_CACHE_HOME: path.join(folder(), "the user's cache") });
      const env = { PATH: `${bin}:${process.env.PATH}`, MIRROR: mirror };
      await unpackWithApt(path.join(bin, 'apt-get'), wanted, cache, { env });
      return {
        printed: wanted.map((program) =>
          execFileSync(cache.pathOf(program), ['x y'], { encoding: 'utf8' }).trim(),
        ),
        downloads: fs.readFileSync(path.join(mirror, 'downloads'), 'utf8').trim().split('\n'),
      };
    }

    it('downloads a package once for all of its programs, and finds them under /usr or /', async () => {
      const result = await unpack(['containerd', 'ctr', 'busybox-static'], {
        'containerd/usr/bin/containerd': 'echo containerd',
        'containerd/usr/bin/ctr': 'echo ctr',
        'busybox-static/bin/busybox': 'echo busybox',
      });
      assert.deepEqual(result, {
        printed: ['containerd', 'ctr', 'busybox'],
        downloads: ['containerd', 'busybox-static'],
      });
    });

    it('takes the first package that exists', async () => {
      assert.deepEqual(await unpack(['promtool'], { 'prometheus/usr/bin/promtool': 'echo promtool' }), {
        printed: ['promtool'],
        downloads: ['promtool', 'prometheus'],
      });
    });

    it("keeps a program's libraries with it, and tells it where they are", async () => {
      const libraries = sources['xtables-nft-multi'].debian!.libraries!;
      const { printed } = await unpack(['xtables-nft-multi'], {
        'iptables/usr/sbin/xtables-nft-multi': 'echo "$1"; ls "$XTABLES_LIBDIR"; ls "$LD_LIBRARY_PATH"',
        'iptables/usr/lib/x86_64-linux-gnu/xtables/libxt_nat.so': '',
        ...Object.fromEntries(libraries.map((name) => [`${name}/usr/lib/x86_64-linux-gnu/${name}`, ''])),
      });
      const [argument, extension, ...files] = printed[0].split('\n');
      assert.deepEqual([argument, extension], ['x y', 'libxt_nat.so']);
      assert.deepEqual(new Set(files), new Set([...libraries, 'xtables']));
    });

    it('says which package is missing, or lacks its program', async () => {
      await assert.rejects(unpack(['runc'], {}), /Unable to locate package runc/);
      await assert.rejects(
        unpack(['runc'], { 'runc/usr/bin/other': '' }),
        /package runc holds no sbin\/runc/,
      );
    });
  });
