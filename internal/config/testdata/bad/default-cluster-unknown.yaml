listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
default_cluster: mian
# error: line 5: default_cluster is "mian", which is not under clusters
