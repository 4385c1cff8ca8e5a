listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
cluster: main
# error: line 5: unknown key "cluster"
