version: 1
implementation:
  name: sites
install:
- manifests: sites/install.yaml
run:
  pods:
    binary: sites/manager
suites:
  operator:
    dialect:
      samples:
      - sites/sample.yaml
