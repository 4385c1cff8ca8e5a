listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - replicas: [{host: a}]
      -
# error: line 6: a list has an empty entry
