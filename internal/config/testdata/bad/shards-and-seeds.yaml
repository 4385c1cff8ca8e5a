listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    seeds: [{host: b}]
# error: line 3: clusters.main needs either shards or seeds, and not both
