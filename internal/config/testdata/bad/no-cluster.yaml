listen: {http: '127.0.0.1:8124'}
# error: line 1: clusters needs at least one cluster
