listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
rules: [{match: {users: []}, cache: true}]
# error: line 5: rules[0].match.users is empty: leave it out to match everything
