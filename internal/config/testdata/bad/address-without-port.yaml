listen: {http: localhost}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
# error: line 1: listen.http is "localhost", not an address such as 127.0.0.1:8124
