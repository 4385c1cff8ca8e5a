listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
  second: {seeds: [{host: b}]}
# error: line 1: default_cluster is needed when there are several clusters
