# Plans each merge request, and links the plan from its page.
plan:
  image: node:22
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: '0'
  script:
    - npm install --global ./ci/poolwright.tgz
    # A merged-results pipeline holds the target branch's newer commits too. Only there is the first variable set.
    - sh ci/plan.sh "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
  after_script:
    - cat plan.md
  artifacts:
    when: always
    expose_as: plan
    paths: [plan.md]
