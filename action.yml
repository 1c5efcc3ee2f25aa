name: kubeproof
description: Check a Kubernetes operator, or run conformance suites against it, on a local control plane.
inputs:
  command:
    description: Either check or run.
    default: check
  arguments:
    description: The command's arguments, quoted as for a shell. Nothing in them is expanded.
    default: ""
  against:
    description: With check, the base build to compare with. It is a checkout, a target file or a binary.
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
        update-environment: false # Later steps keep the job's own Python.
    - id: install
      name: Install kubeproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        # On a self-hosted runner, that Python is not where it was built, and finds its library only in this way.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/kubeproof"
        "$RUNNER_TEMP/kubeproof/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.lock" \
          "$GITHUB_ACTION_PATH"
        key=$(sha256sum <<< "$GITHUB_WORKFLOW $GITHUB_JOB $ARGUMENTS")
        echo "key=kubeproof-$RUNNER_OS-$RUNNER_ARCH-${key:0:16}-" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kubeproof-cache
        key: ${{ steps.install.outputs.key }}
        restore-keys: ${{ steps.install.outputs.key }}
    - name: Allow the user namespaces in which the operator's pods run
      if: ${{ runner.environment == 'github-hosted' && runner.os == 'Linux' && !job.container.id }}
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - id: run
      name: Run kubeproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        AGAINST: ${{ inputs.against }}
        OUT: ${{ inputs.out }}
        XDG_CACHE_HOME: ${{ runner.temp }}/kubeproof-cache
      run: |
        case "$COMMAND" in check | run) ;; *) echo "The input 'command' must be check or run." >&2; exit 4 ;; esac
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        exec "$RUNNER_TEMP/kubeproof/bin/python" -I -c '
        import os, shlex, sys
        given = [os.environ["COMMAND"], "--out=" + os.environ["OUT"], *shlex.split(os.environ["ARGUMENTS"])]
        given += ["--against=" + each for each in [os.environ.get("AGAINST")] if each]
        os.execv(sys.argv[1], [sys.argv[1], *given])
        ' "$RUNNER_TEMP/kubeproof/bin/kubeproof"
    # A cache cannot be changed, so its key ends with what it holds. A red run's is saved too.
    - id: contents
      name: See what is cached
      if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
      shell: bash
      env:
        KEY: ${{ steps.install.outputs.key }}
      run: |
        mkdir -p "$RUNNER_TEMP/kubeproof-cache" && cd "$RUNNER_TEMP/kubeproof-cache"
        # Images that no run has used for a week would otherwise stay for good.
        find . -mindepth 3 -maxdepth 3 -path './kubeproof/images/*' -mtime +7 -exec rm -rf {} +
        contents=$(find . -maxdepth 3 -type d -not -path './kubeproof/index/*' | sort | sha256sum)
        echo "key=$KEY${contents:0:16}" >> "$GITHUB_OUTPUT"
    - if: ${{ !cancelled() && steps.contents.outputs.key && steps.contents.outputs.key != steps.cache.outputs.cache-matched-key }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kubeproof-cache
        key: ${{ steps.contents.outputs.key }}
    - if: ${{ !cancelled() && inputs.artifact != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
        if-no-files-found: ignore
