listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: {password: my,hunter2}
# error: line 5: an account has only the keys user and password; put a password with a comma in quotes
