# Copy to .github/workflows/ with on-request.yml. These jobs can write, so they check nothing out.
name: Performance comments

on:
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [Performance on request]
    types: [completed]

permissions: {}

env:
  GH_TOKEN: ${{ github.token }}
  REPO: repos/${{ github.repository }}

jobs:
  start:
    if: ${{ github.event.issue.pull_request && startsWith(github.event.comment.body, '/abtest') }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
      pull-requests: read
    steps:
      - name: Run the measuring workflow again, if a maintainer asks
        env:
          WHO: ${{ github.event.comment.user.login }}
          PR: ${{ github.event.issue.number }}
        run: |
          case $(gh api "$REPO/collaborators/$WHO/permission" --jq .permission) in
            admin | write) ;;
            *) echo "$WHO cannot write to this repository." && exit 0 ;;
          esac
          head=$(gh api "$REPO/pulls/$PR" --jq .head.sha)
          run=$(gh api "$REPO/actions/workflows/on-request.yml/runs?head_sha=$head" \
            --jq '.workflow_runs[0].id // empty')
          if [ -z "$run" ]; then
            echo "::error::No run exists for $head. Add the label 'benchmark' instead."
            exit 1
          fi
          gh api --silent --method POST "$REPO/actions/runs/$run/rerun"

  post:
    if: ${{ contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion) }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: read
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: abtest
          path: ${{ runner.temp }}/abtest
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post the report, or update the earlier one
        env:
          HEAD: ${{ github.event.workflow_run.head_sha }}
        # The pull request's code wrote the report, so it is only ever text, and names no target.
        run: |
          pr=$(gh api --paginate "$REPO/pulls" --jq ".[] | select(.head.sha == \"$HEAD\") | .number" | head -n 1)
          if [ -z "$pr" ]; then
            echo "The pull request has moved on or is closed."
            exit 0
          fi
          { echo '<!-- abtest -->'; head -c 65000 "$RUNNER_TEMP/abtest/report.md"; } > comment.md
          own='.user.login == "github-actions[bot]" and (.body | startswith("<!-- abtest -->"))'
          earlier=$(gh api --paginate "$REPO/issues/$pr/comments" --jq ".[] | select($own) | .id" | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "$REPO/issues/comments/$earlier" --field body=@comment.md
          else
            gh api --silent "$REPO/issues/$pr/comments" --field body=@comment.md
          fi
