version: 1
implementation: {name: sites}
install: [{manifests: install.yaml}]
run: {pods: {binary: ./manager, artifact: manager.py}}
suites:
  operator:
    dialect: {samples: [sample.yaml], upgradeFrom: previous.yaml, patience: 3, resync: 6, budget: 150}
