# Copy to .github/workflows/ with on-request-comments.yml, and set ABTEST_SOURCE.
# It measures a pull request that has the label `benchmark`, or on a maintainer's comment `/abtest`.
name: Performance on request

# Never issue_comment or pull_request_target: their runs can write to the default branch's caches.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions: {}

env:
  # Where your copy of abtest is. A package of that name in an index is not this project.
  ABTEST_SOURCE: git+https://git.example.com/you/abtest.git@COMMIT

jobs:
  # It runs code that anyone can write, so it has no secrets, and a token that only reads.
  measure:
    # A comment runs this workflow again, which only someone with write access can bring about.
    if: ${{ github.run_attempt > 1 || contains(github.event.pull_request.labels.*.name, 'benchmark') }}
    concurrency:
      group: abtest-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install abtest
        run: python -m pip install "$ABTEST_SOURCE"
      - name: Compare the merge with its base
        env:
          PR: ${{ github.event.pull_request.number }}
        run: |
          reports=$RUNNER_TEMP/abtest
          mkdir "$reports"
          code=0
          abtest --ref "git:$(git rev-parse HEAD^1)" --new "git:$(git rev-parse HEAD)" \
            --label "pr=$PR" --out "$reports/run" --markdown "$reports/report.md" \
            --html "$reports/report.html" --junit "$reports/junit.xml" || code=$?
          if [ ! -f "$reports/report.md" ]; then
            printf '<!-- abtest -->\nabtest ended with exit code %s and no report. The log says why.\n' \
              "$code" > "$reports/report.md"
          fi
          cat "$reports/report.md" >> "$GITHUB_STEP_SUMMARY"
          if [ "$code" = 3 ]; then
            echo "::warning::abtest's answer is incomplete, and may hide a slowdown. See the summary."
            code=0
          fi
          exit "$code"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: abtest
          path: ${{ runner.temp }}/abtest
          overwrite: true
