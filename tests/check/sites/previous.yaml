version: 1
implementation: {name: sites}
install: [{manifests: previous-install.yaml}]
run: {pods: {binary: ./previous-manager, artifact: manager.py}}
