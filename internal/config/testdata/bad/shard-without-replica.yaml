listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - weight: 1
# error: line 5: clusters.main.shards[0] needs at least one replica
