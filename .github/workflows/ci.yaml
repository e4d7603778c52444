name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The oldest line that package.json allows.
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      # The tests install their programs with it, so it only has to be on PATH.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
