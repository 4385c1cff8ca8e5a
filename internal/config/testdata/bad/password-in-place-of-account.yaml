listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: hunter2
# error: line 5: expected keys and values
