listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
admin: {listen: '127.0.0.1:8124'}
# error: line 5: admin.listen has the same address as listen.http
