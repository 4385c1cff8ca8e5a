listen: {http: ':8123', tls: {cert_file: a, key_file: b}}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
# error: line 1: listen.tls is unused: it applies to https and native_tls, and neither is set
