listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    service_account: {password: {env: SHARDWISE_TEST_UNSET}}
# error: line 5: clusters.main.service_account.password needs the environment variable SHARDWISE_TEST_UNSET, which is empty or not set
