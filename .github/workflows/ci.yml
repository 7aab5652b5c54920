name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# Only a pull request's runs replace each other. In a shared group, even a run that waits is
# dropped for a newer one, and its commit would be missing from the history.
concurrency:
  group: ${{ github.workflow }}-${{ github.event_name == 'pull_request' && github.ref || github.run_id }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    # clang-format and clang-tidy judge differently from one release to the next.
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install git and make
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git make

      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      # Without it the oneDNN and ONNX Runtime adapters are neither compiled nor analysed.
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false

      - name: Lint, and test every tier and under the sanitizers
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          micromamba --version
          .ci/run

  memory:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      actions: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: ./.github/actions/memory
        with:
          policies: packed,repack,f16,f32
          threads: 2
          max-peak-ratio: packed=0.3,repack=0.3,f16=0.51,f32=1.02
          max-transient-bytes: 2M

  # To measure another machine, add its runner to the matrix.
  measure:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: x86-64, runner: ubuntu-24.04}
          - {name: arm64, runner: ubuntu-24.04-arm}
    name: measure (${{ matrix.name }})
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUN: results/${{ matrix.name }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Test
        id: test
        run: make deps test

      - name: Measure
        run: make deps bench RESULTS="$RUN"

      # After a failure too: the results say what the gate rejected.
      - name: Upload the results, plots and report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: run-${{ matrix.name }}
          path: results/${{ matrix.name }}

      # What was measured is a merge. Its first parent differs from it by the pull request alone.
      - name: Check out the base branch
        id: base
        if: ${{ !cancelled() && steps.test.outcome == 'success' && github.event_name == 'pull_request' }}
        run: git worktree add --detach build/base HEAD^1

      # A whole run of the base shows vanished cases and the heap. Only builds that take turns on
      # one machine can show a slow-down.
      - name: Compare with the base branch
        if: ${{ !cancelled() && steps.base.outcome == 'success' }}
        run: |
          make -C build/base deps all
          build/base/build/bin/quantbench bench -o results/base || test $? = 1
          status=0
          build/bin/quantbench compare results/base "$RUN" --markdown | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          build/bin/quantbench compare build/base build --markdown | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          exit "$status"

  report:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: results/runs

      # Status 1 is a rejection, which has already failed its own job.
      - name: Merge the runners into one page
        run: |
          make deps all
          mapfile -t runs < <(find results/runs -maxdepth 2 -name gemm.json -printf '%h\n' | sort)
          build/bin/quantbench report "${runs[@]}" -o results/fleet || test $? = 1
          cat results/fleet/summary.md >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: results/fleet
