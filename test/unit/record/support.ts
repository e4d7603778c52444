// A recorder with no watch and no file, and the objects that its tests share.
import { randomUUID } from 'node:crypto';
import { headerLine } from '../../../operator/record/file/header.js';
import { observe } from '../../../operator/record/lines/observe.js';
import { RecordedState } from '../../../operator/record/lines/recorded-state.js';
import { Recording } from '../../../operator/record/lines/recording.js';
import { parseTrace, referenceTo, traceKinds } from '../../../operator/replay/trace/index.js';

export const start = Date.parse('2026-12-01T00:00:00Z');
export const time = (seconds: number): string => new Date(start + seconds * 1000).toISOString();
export const secret = 'hunter2';

export class Rig {
  readonly leftOut: string[] = [];
  readonly #objects = new Map();
  #lines = '';
  #at = 0;
  #state = new RecordedState(start);
  #recording: Recording | undefined = this.#newRecording();

  constructor(...objects) {
    this.put(...objects);
  }

  get text(): string {
    return headerLine(start, this.#at) + this.#lines;
  }

  /** As a replay reads them. */
  get events() {
    return JSON.parse(JSON.stringify(parseTrace('trace.jsonl', this.text).events));
  }

  /** The object of the last `apply`. */
  get applied() {
    return this.events.findLast(({ apply }) => apply).apply;
  }

  put(...objects): this {
    for (const object of objects) {
      const known = this.#objects.get(referenceTo(object));
      if (known && known.metadata.uid !== object.metadata.uid) this.remove(known);
      this.#objects.set(referenceTo(object), object);
      this.#recording?.see(undefined, observe(object), start + this.#at * 1000);
    }
    return this;
  }

  remove(...objects): this {
    for (const object of objects) {
      this.#objects.delete(referenceTo(object));
      this.#recording?.see(observe(object), undefined, start + this.#at * 1000);
    }
    return this;
  }

  kill(): this {
    this.#recording = undefined;
    return this;
  }

  restart(): this {
    this.#state = RecordedState.parse('trace.jsonl', this.text).state;
    this.#recording = this.#newRecording();
    return this.put(...this.#objects.values());
  }

  /** The new lines, in short. */
  take(at = this.#at): string[] {
    this.#at = at;
    return (this.#recording?.takeLines(this.#state, at) ?? []).map((line) => {
      this.#lines += `${line}\n`;
      const { apply, runsFor, scale, replicas, delete: deleted } = JSON.parse(line);
      if (apply) return `apply ${referenceTo(apply)}${runsFor === undefined ? '' : ` for ${runsFor}`}`;
      return scale ? `scale ${scale} ${replicas}` : `delete ${deleted}`;
    });
  }

  #newRecording(): Recording {
    return new Recording((reference, cause) => this.leftOut.push(`${reference}: ${cause}`));
  }
}

/** A rig that has written its first lines. */
export function recording(...objects): Rig {
  const rig = new Rig(...objects);
  rig.take(0);
  return rig;
}

/** A copy with the patch merged in. Lists are replaced. */
export function patched(object, patch) {
  if (typeof patch !== 'object' || patch === null || Array.isArray(patch)) return patch;
  const entries = Object.entries(patch).map(([key, value]) => [key, patched(object?.[key], value)]);
  return { ...object, ...Object.fromEntries(entries) };
}

export function object(kind: string, name: string, patch = {}) {
  const { apiVersion, isClusterScoped } = traceKinds.get(kind)!;
  const namespace = isClusterScoped ? undefined : 'a';
  const metadata = { name, namespace, uid: randomUUID(), creationTimestamp: time(-60), generation: 1 };
  return patched({ apiVersion, kind, metadata }, patch);
}

export const container = (name = 'app', cpu = '1', image = secret) => ({
  name,
  image,
  command: [secret],
  env: [{ name: 'PASSWORD', value: secret }],
  resources: { requests: { cpu } },
});

export const withContainers = (workload, ...containers) =>
  patched(workload, { spec: { template: { spec: { containers } } } });

export function workload(kind: string, name: string, patch = {}) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: [container()] } };
  const spec = { replicas: 1, selector: { matchLabels: { app: name } }, template };
  return patched(object(kind, name, { spec }), patch);
}

export const job = (name: string, spec = {}) =>
  workload('Job', name, {
    spec: {
      replicas: undefined,
      parallelism: 1,
      completions: 1,
      template: { spec: { restartPolicy: 'Never' } },
      ...spec,
    },
  });

export const pod = (name: string, patch = {}) =>
  patched(object('Pod', name, { spec: { containers: [container()], nodeName: 'node-1' } }), patch);

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, dependent) =>
  patched(dependent, { metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] } });

export const deleting = (each) => patched(each, { metadata: { deletionTimestamp: time(0) } });

export const ran = (each, from: number, to: number, phase = 'Succeeded') =>
  patched(each, {
    status: {
      phase,
      startTime: time(from),
      containerStatuses: [{ name: 'app', state: { terminated: { finishedAt: time(to), message: secret } } }],
    },
  });

export const ended = (each, from: number, to: number, type = 'Complete') =>
  patched(each, {
    status: { startTime: time(from), conditions: [{ type, status: 'True', lastTransitionTime: time(to) }] },
  });

export const volume = (name: string, key = 'topology.kubernetes.io/zone') =>
  object('PersistentVolume', name, {
    spec: {
      capacity: { storage: '1Gi' },
      claimRef: { namespace: 'a', name, uid: randomUUID() },
      csi: { driver: 'disks.example.com', volumeHandle: name, volumeAttributes: { key: secret } },
      nodeAffinity: {
        required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: ['b'] }] }] },
      },
    },
  });

export const claim = (name: string, patch = {}) =>
  patched(
    object('PersistentVolumeClaim', name, { spec: { resources: { requests: { storage: '1Gi' } } } }),
    patch,
  );

/** To the volume of its own name. */
export const bound = (each) =>
  patched(each, {
    metadata: {
      annotations: {
        'pv.kubernetes.io/bind-completed': 'yes',
        'volume.kubernetes.io/selected-node': 'node-1',
        'volume.kubernetes.io/storage-provisioner': 'disks.example.com',
        'volume.beta.kubernetes.io/storage-provisioner': 'disks.example.com',
      },
    },
    spec: { volumeName: each.metadata.name },
  });
