listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    remote_name: x
# error: line 5: clusters.main.remote_name is unused without seeds
