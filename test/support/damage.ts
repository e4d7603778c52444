// Manifests, the ways in which their files get damaged, and the files of other tools that lie beside them.
import { createHash } from 'node:crypto';
import type { Files } from './git.js';

const start = (kind: string, name: string) =>
  `apiVersion: poolwright.dev/v1\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
export const templateYaml = (name: string, size = '20Gi') =>
  `${start('NodeTemplate', name)}spec:\n  disks: [{device: /dev/xvda, size: ${size}}]\n`;
export const poolYaml = (name: string, template = 'default', weight = 1) =>
  `${start('NodePool', name)}spec:\n  templateRef: {name: ${template}}\n  weight: ${weight}\n`;
export const commentedOut = (text: string) => text.replace(/^(?=.)/gm, '# ');

const noise = (text: string) => createHash('shake256', { outputLength: 200 }).update(text).digest();
const encrypted = (text: string) => `ENC[AES256_GCM,data:${btoa(text)},iv:aXY=,tag:dGFn,type:str]`;
const sops = `sops:\n  mac: ${encrypted('mac')}\n  version: 3.9.0\n`;
const lfsPointer = (text: string) =>
  `version https://git-lfs.github.com/spec/v1\noid sha256:${noise(text).toString('hex', 0, 32)}\nsize ${text.length}\n`;
const gitCrypt = (text: string) => Buffer.concat([Buffer.from('\0GITCRYPT\0'), noise(text)]);
const firstDocument = (text: string) => text.split('---\n')[0];

/** By name: what a file's text becomes, and what the refusal says. Each is told from the file alone. */
export const damages: Record<string, [(text: string) => string | Buffer, RegExp]> = {
  'a Git LFS pointer': [lfsPointer, /Git LFS pointer/],
  'git-crypt bytes': [gitCrypt, /git-crypt/],
  'an Ansible vault': [
    (text) => `$ANSIBLE_VAULT;1.1;AES256\n${noise(text).toString('hex')}\n`,
    /encrypted text/,
  ],
  'SOPS YAML': [
    (text) =>
      firstDocument(text)
        .replace(/\[?\{(\w+): .*/, (_, key) => `\n    ${key}: x`)
        .replace(/: (\S+)$/gm, (_, value) => `: ${encrypted(value)}`) + sops,
    /SOPS/,
  ],
  'a link checked in as text': [() => '../base/pool.yaml', /plain or encrypted text/],
  'a line of error text': [() => 'Error: failed to download the chart\n', /error message/],
  "kubectl's error": [
    () => 'Error from server (NotFound): nodepools.example.com "a" not found\n',
    /error message/,
  ],
  "a server's error": [() => '{"message": "Not Found", "status": "404"}', /error message/],
  'zero bytes': [() => '', /is empty/],
  'a lone separator': [() => '\n---\n', /is empty/],
  'the word null': [() => 'null\n', /is empty/],
  'items with no kind': [
    (text) => `apiVersion: v1\nitems:\n- ${firstDocument(text).trim().replaceAll('\n', '\n  ')}\n`,
    /list has no kind/,
  ],
  'one document with an object of another kind': [
    (text) => `${text}apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n`,
    /two objects share one document/,
  ],
};

/** As `damages`, but only what the file held before tells these from another tool's. */
export const replacements: typeof damages = {
  "a chart's values": [() => 'replicas: 3\n', /not a Kubernetes object/],
  'the first lines of a list': [() => 'apiVersion: v1\nkind: Li', /not a Kubernetes object/],
  'a plan': [() => '{"apiVersion": "poolwright.dev/v1", "kind": "Plan"}', /output of poolwright/],
  'a template that failed to render': [() => '{{ include "pool" . }}: a: b\n', /not valid YAML/],
  "a field of another tool's object": [
    (text) => `apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n${text.replace(/^(?=.)/gm, '    ')}`,
    /stands inside this object/,
  ],
};

/** Files that show by themselves that they are another tool's. */
export const otherToolsFiles = (version = 1): Files => ({
  'README.md': `Version ${version}\n`,
  'values.yaml': `replicas: ${version}\n`,
  'playbook.yml': `- hosts: all\n- ${version}\n`,
  'secret.yaml': `apiVersion: ${encrypted('v1')}\nkind: ${encrypted('Secret')}\ndata:\n  a: ${encrypted(`${version}`)}\n${sops}`,
  'secret-values.yaml': `password: ${encrypted(`${version}`)}\n${sops}`,
  'map.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: v${version}}\n`,
  'app/kustomization.yaml': `resources: ["https://example.com/app?ref=v${version}"]\n`,
  'chart/Chart.yaml': `name: app\nversion: ${version}\n`,
  'chart/values.yaml': '',
});

/** Files of other tools that look just as a damaged pool does. */
export const unreadableFiles: Files = {
  'placeholder.yaml': '',
  'prices.json': lfsPointer('prices'),
  'token.yaml': gitCrypt('token'),
  result: { link: 'build/out' },
};

export const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));
