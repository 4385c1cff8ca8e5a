listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    health: {interval: 0s}
# error: line 5: clusters.main.health.interval must be above 0
