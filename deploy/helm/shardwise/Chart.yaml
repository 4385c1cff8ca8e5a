apiVersion: v2
name: shardwise
description: A SQL proxy that makes a sharded ClickHouse cluster answer as one node would
type: application
version: 0.1.0
appVersion: 0.1.0
