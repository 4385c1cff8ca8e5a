listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
only_listed_users: true
# error: line 5: only_listed_users would refuse everyone, as no users are listed
