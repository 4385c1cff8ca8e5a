listen:
	http: 127.0.0.1:8124
# error: not valid YAML: line 2: found character that cannot start any token; line 2 has a tab: indent with spaces
