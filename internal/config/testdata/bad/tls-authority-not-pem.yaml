listen: {http: '127.0.0.1:8124'}
clusters:
  main:
    shards: [{replicas: [{host: a}]}]
    tls: {ca_file: empty.yaml}
# error: line 5: clusters.main.tls cannot be loaded: testdata/bad/empty.yaml holds no PEM certificate
