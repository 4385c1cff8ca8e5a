clusters:
  main:
    shards: [{replicas: [{host: a}]}]
# error: line 1: listen needs at least one of http, native, https and native_tls
