# Plans on a pull request, and deploys that plan on merge. It has not been run on GitHub.
# It needs a runner that has `keelway`, and Workload Identity Federation that lets only the main
# branch act as the deployer. See docs/changes.md.
on: {pull_request: {}, push: {branches: [main]}}
permissions: {contents: read, id-token: write, pull-requests: write}
concurrency: keelway-${{ github.ref }}
jobs:
  keelway:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.IDENTITY_PROVIDER }}
          service_account: ${{ github.event_name == 'push' && vars.DEPLOYER || vars.READER }}
      - if: github.event_name == 'pull_request'
        env: {GH_TOKEN: "${{ github.token }}", PR: "${{ github.event.number }}"}
        run: |
          keelway plan keelway.yaml --expect-plan="$(cat plan.digest)" --waive permissions --output markdown > plan.md || failed=1
          gh pr comment "$PR" --body-file plan.md
          exit "${failed:-0}"
      - if: github.event_name == 'push'
        run: keelway deploy keelway.yaml --expect-plan="$(cat plan.digest)" --yes
