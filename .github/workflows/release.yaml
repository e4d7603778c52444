name: release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # A registry takes names in lower case only.
      - run: echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
      # This refuses versions that disagree, before anything is published.
      - run: |
          npm ci
          npm run release -- "$RUNNER_TEMP/release" --image "$REGISTRY/poolwright" --tag "$GITHUB_REF_NAME"
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          context: .
          file: Containerfile
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.REGISTRY }}/poolwright:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      # Helm uses Docker's login.
      - run: helm push "$RUNNER_TEMP/release/poolwright-chart-$VERSION.tgz" "oci://$REGISTRY/charts"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md has the changes." "$RUNNER_TEMP"/release/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
