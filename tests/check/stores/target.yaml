version: 1
implementation: {name: stores}
install: [{manifests: install.yaml}]
run: {pods: {binary: ./stores, artifact: manager.py}}
suites:
  operator:
    dialect:
      samples: [sample.yaml]
      patience: 3
      exclude: {spec.image: any other cannot be pulled}
      data:
        write: [./stores, client, <value>]
        read: [./stores, client]
