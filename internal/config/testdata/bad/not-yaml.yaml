listen: {http: '127.0.0.1:8124'}
clusters: [
# error: not valid YAML: line 3: did not find expected node content
