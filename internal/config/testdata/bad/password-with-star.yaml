listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: {password: *hunter2}
# error: not valid YAML; line 5 has a value that starts with *: put it in quotes, unless it names an anchor
