package config

// Rule acts on the statements that it matches. Rules are tried in order, and the first that matches applies.
type Rule struct {
	// Name is for logs and metrics. It defaults to "rule N".
	Name  string `yaml:"name"`
	Match Match  `yaml:"match"`
	// Cluster, if set, is where the statement goes.
	Cluster string `yaml:"cluster"`
	// Settings go on top of the client's own.
	Settings map[string]string `yaml:"settings"`
	// MapTables reads each value in place of its key.
	MapTables map[TableName]TableName `yaml:"map_tables"`
	// Cache, if set, overrides the user's choice.
	Cache *bool `yaml:"cache"`
	// Refuse, if set, is the message with which the statement is refused.
	Refuse string `yaml:"refuse"`
}

// Match holds when every list that is not empty has an entry that fits.
type Match struct {
	Users []Pattern `yaml:"users"`
	// Databases are tried on the current database, and on that of each table named.
	Databases []Pattern `yaml:"databases"`
	// Tables are tried on "database.table" for each table named.
	Tables []Pattern `yaml:"tables"`
	// Statements holds entries of StatementKinds.
	Statements []string `yaml:"statements"`
	Networks   Networks `yaml:"networks"`
}

// StatementKinds lists what a rule's statements may hold.
var StatementKinds = []string{"select", "insert", "ddl", "other"}
