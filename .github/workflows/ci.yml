name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    # clang-format and clang-tidy judge differently from one release to the next.
    container: debian:12
    timeout-minutes: 45
    steps:
      - name: Install git and make
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git make

      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Lint, test and run a short benchmark
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

      # After a failure too: the results say what the gate rejected.
      - name: Upload the plots and results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: quantbench-results
          path: |
            results/latest/*.svg
            results/latest/*.json
          if-no-files-found: warn
