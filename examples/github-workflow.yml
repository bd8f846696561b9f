# Copy this to .github/workflows/ in the repository of your suite.
# Set the repository variable SYCL_E2E to what pip is to install: the git URL of sycl-e2e, with
# `git+` before it and `@COMMIT` after it. Add `#subdirectory=runner` if you need no SYCL runtime.
name: sycl-e2e
on:
  push:
  pull_request:
  schedule:
    - cron: "0 3 * * 1"

permissions: {contents: read}

env:
  SYCL_E2E: ${{ vars.SYCL_E2E }}

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        partition: [1, 2, 3]
    env:
      PARTITION: ${{ matrix.partition }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install "$SYCL_E2E"
      - run: sycl-e2e run -s --partition "$PARTITION/3" --record "records/$PARTITION.json"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: record-${{ matrix.partition }}
          path: records

  # Make this the required check. It runs even if a partition failed or never started.
  merge:
    needs: test
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/download-artifact@v4
        with: {pattern: record-*, path: records, merge-multiple: true}
      - run: pip install "$SYCL_E2E"
      - run: sycl-e2e merge records/*.json --xunit-xml-output junit.xml
      - run: sycl-e2e report records/*.json --markdown "$GITHUB_STEP_SUMMARY"
        if: always()

  # GitHub starts no checks for a pull request that GITHUB_TOKEN opens. Store a fine-grained token
  # that may write this repository's contents and pull requests as the secret REBALANCE_TOKEN.
  rebalance:
    needs: merge
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/download-artifact@v4
        with: {pattern: record-*, path: records, merge-multiple: true}
      - run: pip install "$SYCL_E2E"
      - run: sycl-e2e rebalance records/*.json --workers 4
      - uses: peter-evans/create-pull-request@v7
        with:
          token: ${{ secrets.REBALANCE_TOKEN }}
          add-paths: shard_co*
          branch: rebalance
          title: Rebalance the test shards
          commit-message: Rebalance the test shards
