// The files of a new operator's project that are not the example's own. Pure.

export const tarball = 'vendor/poolwright.tgz';

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** `versions` are poolwright's own of each package, which are known to work together. */
export function projectFiles(
  name: string,
  versions: Readonly<Record<string, string>>,
): Record<string, string> {
  const pinned = (...packages: string[]): object =>
    Object.fromEntries(packages.map((it) => [it, versions[it]]));
  return {
    'package.json': json({
      name,
      private: true,
      type: 'module',
      scripts: {
        build: 'rm -rf dist && tsc',
        test: 'npm run -s build && mocha --timeout 60000 "dist/**/*.test.js"',
        start: 'npm run -s build && node dist/main.js',
      },
      dependencies: { poolwright: `file:${tarball}`, ...pinned('zod') },
      devDependencies: pinned('@types/mocha', '@types/node', 'mocha', 'typescript'),
    }),
    'tsconfig.json': json({
      compilerOptions: {
        target: 'es2023',
        module: 'nodenext',
        types: ['node', 'mocha'],
        rootDir: 'src',
        outDir: 'dist',
        strict: true,
        skipLibCheck: true,
      },
    }),
    '.gitignore': 'dist\nnode_modules\n',
    Containerfile: `FROM docker.io/library/node:26-alpine AS build
WORKDIR /src
COPY package.json package-lock.json tsconfig.json ./
COPY vendor vendor
RUN npm ci --ignore-scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts && chmod -R a+rX .

FROM docker.io/library/node:26-alpine
# Only the Git sync needs these. tini reaps what a killed git leaves behind.
RUN apk add --no-cache ca-certificates git gnupg kustomize openssh-client tini
WORKDIR /app
COPY --from=build /src/package.json ./
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["/sbin/tini", "--", "node", "dist/main.js"]
`,
    'README.md': `# ${name}

An operator that serves a web page for each Site, and can sync Sites from Git. Replace \`src/site.ts\` with your own.

Test it. The first run fetches etcd and kube-apiserver.

\`\`\`sh
npm install
npm test
\`\`\`

Run it against your kubeconfig's cluster:

\`\`\`sh
npm run -s start -- crds | kubectl apply --server-side -f -
npm start
\`\`\`

Deploy it:

\`\`\`sh
podman build -t registry.example.com/${name}:1 .
podman push registry.example.com/${name}:1
npm run -s start -- manifests --image registry.example.com/${name}:1 | kubectl apply --server-side -f -
\`\`\`

poolwright is in no registry, so \`${tarball}\` is a copy of the release that wrote this project. Commit it.
`,
  };
}
