name: Guard memory with quantbench
description: >-
  Measures the memory of loading a model, fails on a broken budget, and plots it over your commits.
  It needs no write access: the history lives in the cache and in artifacts.

inputs:
  model:
    description: A GGUF file. With policies it may be left out, for a synthetic model.
  policies:
    description: Load policies, such as "packed,f32". Give these or a command.
  backends:
    description: With policies, the loaders, such as "./mine.so". The default is quantbench's own.
  threads:
    description: With policies, the thread counts. The default follows the runner's cores.
  command:
    description: A bash command that loads the model, and is profiled.
  until:
    description: With a command, end when a line of its output matches this regular expression.
  timeout:
    description: The seconds that a load or the command may take.
  max-peak:
    description: The budget for peak heap, such as "600M".
  max-rss:
    description: The budget for peak RSS.
  max-peak-ratio:
    description: The budget for peak heap, over the model's size as dense f32.
  max-rss-ratio:
    description: The same for peak RSS.
  max-transient-bytes:
    description: The budget for the heap's peak less what stays, such as "1M".
  max-heap-growth:
    description: How far peak heap may be above that of the history's last good run, such as "5%".
  name:
    description: >-
      Names the history, the artifact and a command's row. Without one, each use of the action has
      a history of its own, by its workflow, job and matrix values.
  token:
    description: Reads earlier runs' artifacts, if it has the permission "actions read".
    default: ${{ github.token }}

outputs:
  report:
    description: The folder of report.html, summary.md, the plots and this run's result.json.
    value: ${{ steps.places.outputs.run }}/report
  artifact:
    description: The name of the artifact that holds the report and the history.
    value: quantbench-${{ steps.places.outputs.series }}

runs:
  using: composite
  steps:
    - name: Find the build and the history
      id: places
      shell: bash
      env:
        QB_NAME: ${{ inputs.name }}
        QB_MATRIX: ${{ toJSON(matrix) }}
      run: exec "$GITHUB_ACTION_PATH/steps" places

    - name: Restore the build
      id: build
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.places.outputs.builds }}
        key: quantbench-build-${{ steps.places.outputs.key }}

    # A cache entry cannot change, so each run saves a new one, and the newest is restored. A use
    # without a name starts from the history called "loader", where 0.1.0 kept it.
    - name: Restore the history
      id: history
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.places.outputs.run }}/history
        key: quantbench-history/${{ steps.places.outputs.series }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          quantbench-history/${{ steps.places.outputs.series }}/
          quantbench-history/${{ steps.places.outputs.name }}/

    - name: Fetch the runs that the cache lacks
      shell: bash
      env:
        QB_RUN: ${{ steps.places.outputs.run }}
        QB_FETCHED: ${{ steps.places.outputs.fetched }}
        QB_ARTIFACT: quantbench-${{ steps.places.outputs.series }}
        QB_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        QB_TOKEN: ${{ inputs.token }}
      run: exec "$GITHUB_ACTION_PATH/steps" fetch

    # With exec, the signal that cancels the job reaches quantbench.
    - name: Measure
      shell: bash
      env:
        QB_BUILDS: ${{ steps.places.outputs.builds }}
        QB_RUN: ${{ steps.places.outputs.run }}
        QB_FETCHED: ${{ steps.places.outputs.fetched }}
        QB_NAME: ${{ steps.places.outputs.name }}
        QB_MODEL: ${{ inputs.model }}
        QB_POLICIES: ${{ inputs.policies }}
        QB_BACKENDS: ${{ inputs.backends }}
        QB_THREADS: ${{ inputs.threads }}
        QB_COMMAND: ${{ inputs.command }}
        QB_UNTIL: ${{ inputs.until }}
        QB_TIMEOUT: ${{ inputs.timeout }}
        QB_MAX_PEAK: ${{ inputs.max-peak }}
        QB_MAX_PEAK_RATIO: ${{ inputs.max-peak-ratio }}
        QB_MAX_RSS: ${{ inputs.max-rss }}
        QB_MAX_RSS_RATIO: ${{ inputs.max-rss-ratio }}
        QB_MAX_TRANSIENT_BYTES: ${{ inputs.max-transient-bytes }}
        QB_MAX_HEAP_GROWTH: ${{ inputs.max-heap-growth }}
      run: exec "$GITHUB_ACTION_PATH/steps" measure

    # After a broken budget too: that is the run to look at.
    - name: See what there is to keep
      id: made
      if: ${{ !cancelled() && steps.places.outcome == 'success' }}
      shell: bash
      env:
        QB_BUILD: ${{ steps.places.outputs.builds }}/${{ steps.places.outputs.key }}
        QB_RUN: ${{ steps.places.outputs.run }}
      run: |
        if [[ -d $QB_BUILD ]]; then echo build=true >>"$GITHUB_OUTPUT"; fi
        if [[ -f $QB_RUN/report/result.json ]]; then echo result=true >>"$GITHUB_OUTPUT"; fi

    - name: Save the build
      if: ${{ !cancelled() && steps.made.outputs.build && steps.build.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.places.outputs.builds }}
        key: ${{ steps.build.outputs.cache-primary-key }}

    # A pull request is held against its base branch, which a copy of its own would hide. It keeps
    # one only if there is no other.
    - name: Save the history
      if: ${{ !cancelled() && steps.made.outputs.result && !(github.base_ref && steps.history.outputs.cache-matched-key) }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.places.outputs.run }}/history
        key: ${{ steps.history.outputs.cache-primary-key }}

    - name: Upload the report, the plots and the history
      if: ${{ !cancelled() && steps.made.outputs.result }}
      uses: actions/upload-artifact@v7
      with:
        name: quantbench-${{ steps.places.outputs.series }}
        path: ${{ steps.places.outputs.run }}
