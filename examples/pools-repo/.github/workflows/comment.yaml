# Runs the default branch's code only. Of the pull request it takes just the JSON, and renders that itself.
name: comment
on:
  workflow_run:
    workflows: [plan]
    types: [completed]
permissions:
  actions: read
  contents: read
  pull-requests: write
concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}
jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm install --global ./ci/poolwright.tgz
      # A run that failed has no plans, and the comment then says so.
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: plans
          path: ${{ runner.temp }}/plans
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: |
          shopt -s nullglob
          poolwright merge-plans "$RUNNER_TEMP"/plans/*.json "$RUNNER_TEMP"/plans/replays/*.json > plan.md
        continue-on-error: true
      - run: node ci/comment.js
        env:
          GITHUB_TOKEN: ${{ github.token }}
          HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
          RUN_URL: ${{ github.event.workflow_run.html_url }}
