listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - replicas: [{host: a, http_port: 81230}]
# error: line 5: expected a port from 1 to 65535
