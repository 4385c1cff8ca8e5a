listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {max_concurrent: 2}}
# error: line 5: unknown key "max_concurrent"
