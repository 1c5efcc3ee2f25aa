name: kubeproof
description: Check a Kubernetes operator, or run conformance suites against it, on a local control plane.
inputs:
  command:
    description: Either check or run.
    default: check
  arguments:
    description: The command's arguments, quoted as for a shell. Nothing in them is expanded.
    default: ""
  out:
    description: The folder for the reports.
    default: kubeproof-out
  artifact:
    description: The name under which the reports are uploaded. If it is empty, they are not.
    default: kubeproof
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - id: install
      name: Install kubeproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kubeproof"
        "$RUNNER_TEMP/kubeproof/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.lock" \
          "$GITHUB_ACTION_PATH"
        # The arguments may name a version of Kubernetes.
        key=$(cat "$GITHUB_ACTION_PATH/framework/kubeproof/system/binaries.py" - <<< "$ARGUMENTS" | sha256sum)
        echo "key=${key%% *}" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kubeproof-cache
        key: kubeproof-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}
    - name: Allow the user namespaces in which the operator's pods run
      if: ${{ runner.environment == 'github-hosted' }}
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - id: run
      name: Run kubeproof
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        OUT: ${{ inputs.out }}
        XDG_CACHE_HOME: ${{ runner.temp }}/kubeproof-cache
      run: |
        case "$COMMAND" in check | run) ;; *) echo "The input 'command' must be check or run." >&2; exit 4 ;; esac
        exec "$RUNNER_TEMP/kubeproof/bin/python" -I -c '
        import os, shlex, sys
        given = [os.environ["COMMAND"], "--out=" + os.environ["OUT"], *shlex.split(os.environ["ARGUMENTS"])]
        os.execv(sys.argv[1], [sys.argv[1], *given])
        ' "$RUNNER_TEMP/kubeproof/bin/kubeproof"
    # Also after a red run, which actions/cache alone would not save.
    - if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' && steps.run.outcome != 'skipped' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kubeproof-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
