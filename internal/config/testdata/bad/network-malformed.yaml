listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {networks: [10.0.0.0/33]}}
# error: line 5: "10.0.0.0/33" is not an address or a range such as 10.0.0.0/8
