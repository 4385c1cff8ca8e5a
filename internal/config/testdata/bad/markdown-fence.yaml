```yaml
listen:
```
# error: not valid YAML: found character that cannot start any token; line 1 has a Markdown fence: remove it
