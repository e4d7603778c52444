# Runs with no secret and a read-only token, so it is safe for forks. comment.yaml posts its result.
name: plan
# No path filter: a push that takes the change back must update the comment too.
on: pull_request
permissions:
  contents: read
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  plan:
    runs-on: ubuntu-latest
    # A replay of a week can take minutes for each side.
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm install --global ./ci/poolwright.tgz
      # HEAD is the merge that GitHub prepared, and its first parent is the target branch.
      - run: sh ci/plan.sh HEAD^1
      - if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        run: cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: plans
          path: plans/
