import assert from 'node:assert/strict';
import { cgroupsOf } from '../../../operator/sandbox/real/host.js';

const mount = (root: string, at: string, type: string, options: string) =>
  `35 25 0:30 ${root} ${at} rw,nosuid shared:9 - ${type} cgroup rw,${options}\n`;
const v1 = (folder: string, options = folder, root = '/') =>
  mount(root, `/sys/fs/cgroup/${folder}`, 'cgroup', options);

describe("the host's cgroups", () => {
  it('are of version 1 on a hybrid host, under our own cgroup in each hierarchy', () => {
    const mounts = [
      mount('/', '/sys/fs/cgroup/unified', 'cgroup2', 'nsdelegate'),
      ...[v1('cpuset'), v1('cpu,cpuacct'), v1('memory'), v1('systemd', 'xattr,name=systemd')],
    ];
    const membership = '4:memory:/user.slice\n3:cpu,cpuacct:/\n2:rdma:/\n1:name=systemd:/a/b\n0::/a/b\n';
    assert.deepEqual(cgroupsOf(mounts.join(''), membership), {
      cgroupVersion: 1,
      hierarchies: [
        { folder: 'memory', controllers: 'memory', parent: '/sys/fs/cgroup/memory/user.slice' },
        { folder: 'cpu,cpuacct', controllers: 'cpu,cpuacct', parent: '/sys/fs/cgroup/cpu,cpuacct' },
        { folder: 'systemd', controllers: 'name=systemd', parent: '/sys/fs/cgroup/systemd/a/b' },
      ],
    });
  });

  it('are found in a container that sees only its own part of a hierarchy', () => {
    const { hierarchies } = cgroupsOf(v1('memory', 'memory', '/docker/abc'), '4:memory:/docker/abc/job\n');
    assert.equal(hierarchies[0].parent, '/sys/fs/cgroup/memory/job');
  });

  it('are of version 2, under the root, if version 1 has no memory controller', () => {
    const mounts = mount('/', '/sys/fs/cgroup', 'cgroup2', 'nsdelegate') + v1('net_cls');
    assert.deepEqual(cgroupsOf(mounts, '1:net_cls:/\n0::/user.slice/session-1.scope\n'), {
      cgroupVersion: 2,
      hierarchies: [{ folder: '.', controllers: 'all', parent: '/sys/fs/cgroup' }],
    });
  });

  it('are none if none is mounted', () => {
    assert.deepEqual(cgroupsOf(mount('/', '/', 'ext4', 'discard'), '0::/\n').hierarchies, []);
  });
});
