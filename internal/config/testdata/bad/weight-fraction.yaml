listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - {weight: 1.5, replicas: [{host: a}]}
# error: line 5: clusters.main.shards[0].weight is 1.5, not a whole number
