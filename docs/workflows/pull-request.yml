name: Benchmark gate

on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail, so that `tee` does not hide a failed gate

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # `memobench against` needs the base commit
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the project and memobench
        run: pip install -e . -r benchmarks/requirements.txt

      - name: Compare with the base branch, on this runner
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: >
          memobench against "$BASE" benchmarks/bench.py --save memobench-results/against.parquet
          --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Hold the run to its thresholds
        if: ${{ !cancelled() }}
        run: |
          memobench run benchmarks/bench.py --save memobench-results/run.parquet
          memobench check memobench-results/run.parquet --thresholds benchmarks/thresholds.toml \
            --format markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: memobench-results
          path: memobench-results
