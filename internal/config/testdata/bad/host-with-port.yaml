listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards:
      - replicas: [{host: 'a:9000'}]
# error: line 5: clusters.main.shards[0].replicas[0].host must be a host name or an IP address, with no scheme or port
