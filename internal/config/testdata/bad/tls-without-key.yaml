listen: {https: ':8443', tls: {cert_file: a}}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
# error: line 1: listen.tls cannot be loaded: both cert_file and key_file are needed
