listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
timeouts: {connect: 5}
# error: line 5: expected a time with a unit, such as 30s or 5m
