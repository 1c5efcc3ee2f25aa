name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

# Each job writes to tonight/NAME and uploads tonight/, so that the artifacts unpack side by side.
jobs:
  suites:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner || 'ubuntu-24.04' }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # The node images are those that were built for kind 0.31.
          - name: kind-1.34
            options: --cluster kind --node-image kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
          - name: kind-1.33
            options: --cluster kind --node-image kindest/node:v1.33.7@sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040
          - name: kind-1.31
            options: --cluster kind --node-image kindest/node:v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b
          - name: local-1.37
            options: --cluster local --kubernetes-version 1.37
          - name: local-1.36
            options: --cluster local --kubernetes-version 1.36
          - name: local-1.35
            options: --cluster local --kubernetes-version 1.35
          - name: local-1.32
            options: --cluster local --kubernetes-version 1.32
          - name: local-1.30
            options: --cluster local --kubernetes-version 1.30
          - name: local-1.29
            options: --cluster local --kubernetes-version 1.29
          - name: local-arm
            options: --cluster local --kubernetes-version 1.36
            runner: ubuntu-24.04-arm
          - name: repeated
            options: --cluster local --repeat 5
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: hack/nox -s e2e -- ${{ matrix.options }} --out tonight/${{ matrix.name }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: run-${{ matrix.name }}
          path: tonight
          retention-days: 3
          overwrite: true

  faults:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: >-
          hack/nox -s e2e -- broadcastjob training queueing --cluster local --faults --fault-budget 2700
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out shards/${{ matrix.shard }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shards
          retention-days: 3
          overwrite: true

  mutants:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: hack/nox -s mutants | tee mutants.txt
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: grep -E '^(MISSED|mutants:)' mutants.txt | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"

  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: hack/nox -s versions comparisons slow_tests
        env:
          KUBEPROOF_NEEDS_BROWSER: "1"

  report:
    needs: [suites, faults, mutants, versions]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      actions: read
    steps:
      - name: Say how the jobs ended, as one that broke early has no report
        run: >-
          echo "Suites: ${{ needs.suites.result }}. Faults: ${{ needs.faults.result }}.
          Mutants: ${{ needs.mutants.result }}. Versions: ${{ needs.versions.result }}." >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --constraint requirements.lock .
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: tonight
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - name: Merge the fault campaign
        run: kubeproof merge shards/*/ --out tonight/faults
      - name: Fetch the earlier nights
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run list --workflow nightly.yml --event schedule --status completed --limit 7 \
            --json databaseId --jq '.[].databaseId' |
            while read -r night; do
              gh run download "$night" --name results --dir "earlier/$night" || echo "Run $night left no results."
            done
      - name: Compare
        if: ${{ !cancelled() }}
        run: |
          shopt -s nullglob
          tonight=(tonight/*/results.json) earlier=(earlier/*/*/results.json)
          kubeproof compare "${tonight[@]%/*}" --earlier "${earlier[@]%/*}" --out tonight/comparison.html \
            >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: tonight
          retention-days: 14
          overwrite: true
      - name: Keep the results for later nights
        uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results
          path: tonight/*/results.json
          retention-days: 30
          overwrite: true
