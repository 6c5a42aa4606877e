# Copy to .github/workflows/, and set ABTEST_SOURCE. The rest is [nightly] in abtest.toml.
name: Nightly performance

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      first:
        description: Begin a history. The first night needs this.
        type: boolean
      accept:
        description: A regression to accept first (its number, its workload, or all)
      rebaseline:
        description: First make the latest measured build the baseline
        type: boolean

permissions: {}

# A night must start from the state that the one before it saved.
concurrency:
  group: abtest-nightly

env:
  # Where your copy of abtest is. A package of that name in an index is not this project.
  ABTEST_SOURCE: git+https://git.example.com/you/abtest.git@COMMIT

jobs:
  night:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Follow this checkout, since a private origin would ask for credentials
        run: git config --remove-section remote.origin
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install abtest
        run: python -m pip install "$ABTEST_SOURCE"
      - name: Restore the newest state
        id: state
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/abtest-state
          key: abtest-state-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: abtest-state-
          # Or a lost state would silently become a new baseline.
          fail-on-cache-miss: ${{ !inputs.first }}
      - name: Accept
        if: ${{ inputs.accept }}
        env:
          ACCEPT: ${{ inputs.accept }}
        run: abtest history accept "$ACCEPT" --state "$RUNNER_TEMP/abtest-state"
      - name: Rebaseline
        if: ${{ inputs.rebaseline }}
        run: abtest history rebaseline --state "$RUNNER_TEMP/abtest-state"
      - name: Measure
        # Less than the job's, so that the state is saved after a timeout too.
        timeout-minutes: 165
        env:
          ABTEST_WEBHOOK: ${{ secrets.ABTEST_WEBHOOK }}
        run: |
          reports=$RUNNER_TEMP/abtest
          mkdir "$reports"
          code=0
          abtest nightly --state "$RUNNER_TEMP/abtest-state" --markdown "$reports/night.md" \
            --html "$reports/night.html" --json "$reports/night.json" || code=$?
          if [ -f "$reports/night.md" ]; then
            cat "$reports/night.md" >> "$GITHUB_STEP_SUMMARY"
          fi
          # A build that is stale or gone is an alert too, on the night that it is first seen.
          if [ "$code" = 3 ] && ! grep -qsE '"kind": "(stale|unavailable)"' "$reports/night.json"; then
            echo "::warning::No new alert, but tonight's answer is incomplete."
            code=0
          fi
          exit "$code"
      # Whatever the exit code: without it, tonight's alert would be raised again tomorrow.
      - name: Save the state
        if: ${{ always() && steps.state.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/abtest-state
          key: ${{ steps.state.outputs.cache-primary-key }}
      - name: Draw the trends
        if: ${{ !cancelled() && steps.state.outcome == 'success' }}
        continue-on-error: true
        run: abtest history --state "$RUNNER_TEMP/abtest-state" --html "$RUNNER_TEMP/abtest/history.html"
      - name: Keep the reports, and a copy of the state
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: abtest-${{ github.run_attempt }}
          path: |
            ${{ runner.temp }}/abtest
            ${{ runner.temp }}/abtest-state
