# Tests pull requests. Runs on the default branch give them a base to be compared with.
name: Pull request

on:
  pull_request:
  merge_group:
  push:
    branches: ["main"]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  matrix:
    name: matrix
    # For a workflow, ./ is this very commit too, and actionlint does not read $/ yet.
    uses: ./.github/workflows/compat.yml # zizmor: ignore[self-repository]
    permissions:
      contents: read
    with:
      install: "."
      config: "matrix.yaml"
      # The subject is a release, so it is timed against an earlier one.
      bench-base: ${{ github.event_name == 'pull_request' && 'torchrl==0.14.1' || '' }}
  # This job runs none of the pull request's code. A fork has no token that may write, and gets the summary alone.
  comment:
    name: comment
    needs: matrix
    if: >-
      !cancelled() && github.event_name == 'pull_request' &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write # to keep one comment up to date
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-report
      - name: Write or update the comment
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- compat report -->")))'
          id="$(gh api --paginate "$issues/$NUMBER/comments" | jq -rs "first(.[] | $ours | .id)")"
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@report.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@report.md
          fi
