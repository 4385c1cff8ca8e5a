listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - replicas: [{host: a}]
      - replicas: [{host: a}]
# error: line 6: clusters.main.shards[1].replicas[0] repeats the address a:9000
