listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
rules: [{refuse: no, cluster: main}]
# error: line 5: rules[0].refuse cannot go with cluster, settings, map_tables or cache
