package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const maxFileSize = 4 * MiB

// Load reads a file. Relative paths in it start from its directory.
func Load(path string) (*Config, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	cfg, err := parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// Parse reads a configuration from memory. Relative paths in it start from the working directory.
func Parse(text []byte) (*Config, error) { return parse(text, ".") }

func parse(text []byte, dir string) (*Config, error) {
	cfg := defaultConfig()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(cfg); err != nil {
		return nil, reword(err, text)
	}
	var extra yaml.Node
	if err := decoder.Decode(&extra); !errors.Is(err, io.EOF) {
		if err != nil {
			return nil, reword(err, text)
		}
		if extra.Content[0].Tag != nullTag {
			return nil, fmt.Errorf("line %d: a second document starts here, and only one is allowed", extra.Line)
		}
	}
	// The tree gives later faults their lines.
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, reword(err, text)
	}
	var faults []error
	top := place{node: document.Content[0], line: document.Content[0].Line, dir: dir, faults: &faults}
	top.refuseBlanks(top.node)
	if len(faults) == 0 {
		cfg.complete(top)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return cfg, nil
}

func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if len(text) > int(maxFileSize) {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize/MiB)
	}
	return text, err
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

var (
	unknownField = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type (\S+)$`)
	wrongType    = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)
)

// slips are common reasons why a file is not YAML, which the decoder does not name.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "a tab: indent with spaces"},
	{regexp.MustCompile(`\x{a0}`), "a no-break space: type a plain one"},
	{regexp.MustCompile("(?m)^```"), "a Markdown fence: remove it"},
	{regexp.MustCompile(`(?m)^[^#\n]*[ \[]\*`), "a value that starts with *: put it in quotes, unless it names an anchor"},
}

// reword puts the decoder's errors in the file's terms, and drops the values that they quote: one may be a password.
func reword(err error, text []byte) error {
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		message := "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")
		if strings.Contains(message, "unknown anchor") {
			message = "not valid YAML"
		}
		for _, slip := range slips {
			if at := slip.pattern.FindIndex(text); at != nil {
				message += fmt.Sprintf("; line %d has %s", 1+bytes.Count(text[:at[0]], []byte("\n")), slip.cause)
			}
		}
		return errors.New(message)
	}
	var faults []error
	for _, message := range mismatch.Errors {
		if m := unknownField.FindStringSubmatch(message); m != nil {
			key, _, joined := strings.Cut(m[2], ":")
			message = fmt.Sprintf("%s: unknown key %q", m[1], key)
			if joined {
				message = fmt.Sprintf("%s: the colon after %q needs a space after it", m[1], key)
			} else if m[3] == "config.Account" {
				message = m[1] + ": an account has only the keys user and password; put a password with a comma in quotes"
			}
		} else if m := wrongType.FindStringSubmatch(message); m != nil {
			message = fmt.Sprintf("%s: expected %s", m[1], describeType(m[2]))
		}
		faults = append(faults, errors.New(message))
	}
	return errors.Join(faults...)
}

func describeType(goType string) string {
	switch {
	case goType == "time.Duration":
		return "a time with a unit, such as 30s or 5m"
	case goType == "uint16":
		return "a port from 1 to 65535"
	case goType == "int":
		return "a whole number"
	case goType == "bool":
		return "true or false"
	case goType == "string", goType == "config.Pattern":
		return "text"
	case goType == "config.Networks", strings.HasPrefix(goType, "[]"):
		return "a list"
	}
	return "keys and values"
}

const nullTag = "!!null"

// place is a position in the file, at which faults are reported. Its node is nil if the file leaves it out.
type place struct {
	node   *yaml.Node
	line   int
	path   string
	dir    string
	faults *[]error
}

func (p place) key(name string) place {
	parent := p.node
	p.node, p.path = nil, strings.TrimPrefix(p.path+"."+name, ".")
	for i := 0; parent != nil && parent.Kind == yaml.MappingNode && i < len(parent.Content); i += 2 {
		if parent.Content[i].Value == name {
			p.node, p.line = parent.Content[i+1], parent.Content[i].Line
		}
	}
	return p
}

func (p place) item(index int) place {
	parent := p.node
	p.node, p.path = nil, fmt.Sprintf("%s[%d]", p.path, index)
	if parent != nil && index < len(parent.Content) {
		p.node, p.line = parent.Content[index], parent.Content[index].Line
	}
	return p
}

func (p place) fail(format string, args ...any) {
	*p.faults = append(*p.faults, fmt.Errorf("line %d: %s %s", p.line, p.path, fmt.Sprintf(format, args...)))
}

// guardKeys are those for which a forgotten value would switch a protection off.
var guardKeys = []string{"tls", "password", "networks", "refuse", "only_listed_users", "client_ca_file"}

// refuseBlanks reports what the decoder would silently drop.
func (p place) refuseBlanks(node *yaml.Node) {
	for i, child := range node.Content {
		if child.Tag == nullTag {
			switch {
			case node.Kind == yaml.SequenceNode:
				*p.faults = append(*p.faults, fmt.Errorf("line %d: a list has an empty entry", child.Line))
			case i%2 == 1 && slices.Contains(guardKeys, node.Content[i-1].Value):
				*p.faults = append(*p.faults, fmt.Errorf("line %d: %s has no value", node.Content[i-1].Line, node.Content[i-1].Value))
			}
		}
		p.refuseBlanks(child)
	}
}
