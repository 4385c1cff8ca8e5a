listen: {https: ':8443'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
# error: line 1: listen.tls is needed for https and native_tls
