listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
listen: {http: ':1'}
# error: line 5: mapping key "listen" already defined at line 1
