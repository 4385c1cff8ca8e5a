listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    trusted_placement: [*.orders]
# error: not valid YAML: line 5: did not find expected alphabetic or numeric character; line 5 has a value that starts with *: put it in quotes, unless it names an anchor
