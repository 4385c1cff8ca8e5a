listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
users: {bob: {networks: []}}
# error: line 5: users.bob.networks is empty: list 0.0.0.0/0 and ::/0 to allow every address
