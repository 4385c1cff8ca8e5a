listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - replicas: [{host: a, port: 9000}]
# error: line 5: unknown key "port"
