package testcluster

import (
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
)

const usersXML = `<profiles><default><implicit_select>0</implicit_select></default></profiles>
<quotas><default/></quotas>
<users><default>
  <password></password><networks><ip>127.0.0.1</ip></networks>
  <profile>default</profile><quota>default</quota><access_management>1</access_management>
</default></users>`

const configXML = `<path>%[1]s/data/</path><users_config>%[1]s/users.xml</users_config>
<listen_host>%[2]s</listen_host><tcp_port>%[3]d</tcp_port><http_port>%[4]d</http_port>
<max_server_memory_usage>6000000000</max_server_memory_usage>
<query_log><database>system</database><table>query_log</table></query_log>
<macros><shard>%[5]d</shard><replica>%[6]d</replica></macros>
<remote_servers>%[7]s</remote_servers>`

func (n *Node) writeConfig(remoteServers string, options Options) error {
	config := fmt.Sprintf(configXML, html.EscapeString(n.dir), Host, n.NativePort, n.HTTPPort, n.Shard, n.Replica, remoteServers)
	return errors.Join(
		n.writeXML("config.xml", config),
		n.writeXML("config.d/extra.xml", options.Config),
		n.writeXML("users.xml", usersXML),
		n.SetUsers(options.Users),
	)
}

// SetUsers replaces Options.Users for this node, from its next Restart on.
func (n *Node) SetUsers(elements string) error { return n.writeXML("users.d/extra.xml", elements) }

func (n *Node) writeXML(name, elements string) error {
	path := filepath.Join(n.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte("<clickhouse>"+elements+"</clickhouse>\n"), 0o600)
}
