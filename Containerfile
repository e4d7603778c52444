# podman build -t poolwright:0.1.0 .
ARG BASE=docker.io/library/node:26-alpine

FROM ${BASE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc tsconfig.json ./
RUN npm ci --ignore-scripts
COPY crds crds
COPY gitops gitops
COPY operator operator
RUN npm run build -- --declaration false
RUN npm prune --omit=dev --ignore-scripts
RUN chmod +x dist/operator/cli/main.js
# COPY keeps the mode that the file has in the clone, where a strict umask leaves it to its owner alone.
RUN chmod -R a+rX package.json operator/report/replay/page

FROM ${BASE}
# SSH and GnuPG fetch and verify commits. kustomize renders overlays. tini reaps what a killed git leaves behind.
RUN apk add --no-cache ca-certificates git gnupg kustomize openssh-client tini
WORKDIR /opt/poolwright
COPY --from=build /src/package.json ./
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
COPY --from=build /src/operator/report/replay/page operator/report/replay/page
RUN ln -s /opt/poolwright/dist/operator/cli/main.js /usr/local/bin/poolwright
# Only /tmp need be writable.
ENV HOME=/tmp NODE_ENV=production
# The base image's user `node`, as ssh refuses to run for a user with no name.
USER 1000:1000
ENTRYPOINT ["/sbin/tini", "--", "poolwright"]
CMD ["--help"]
