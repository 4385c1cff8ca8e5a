package config

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Secret is a password, given in the file, in the environment or in another file. It prints as stars.
type Secret struct {
	text, env, file string
}

// NewSecret wraps a password.
func NewSecret(text string) Secret { return Secret{text: text} }

// Reveal returns the password.
func (s Secret) Reveal() string { return s.text }

// Matches compares in constant time.
func (s Secret) Matches(password string) bool {
	want, got := sha256.Sum256([]byte(s.text)), sha256.Sum256([]byte(password))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// Format hides the password from every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "***") }

// UnmarshalYAML accepts text, {env: NAME} or {file: PATH}.
func (s *Secret) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		s.text = node.Value
		return nil
	}
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[1].Value != "" {
		switch node.Content[0].Value {
		case "env":
			s.env = node.Content[1].Value
			return nil
		case "file":
			s.file = node.Content[1].Value
			return nil
		}
	}
	return badValue(node, "a password is text, {env: NAME} or {file: PATH}")
}

// Size is a number of bytes.
type Size int64

// The binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var (
	sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]*)$`)
	sizeUnits   = map[string]Size{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB,
	}
)

// UnmarshalYAML accepts a number with an optional unit.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	if parts := sizePattern.FindStringSubmatch(strings.ToLower(node.Value)); parts != nil {
		number, err := strconv.ParseFloat(parts[1], 64)
		unit, known := sizeUnits[parts[2]]
		bytes := number * float64(unit)
		if err == nil && known && bytes < math.MaxInt64 && (unit > 1 || !strings.Contains(parts[1], ".")) {
			*s = Size(bytes)
			return nil
		}
	}
	return badValue(node, "%q is not a size such as 512MiB or 2GB", node.Value)
}

// Networks is a list of address ranges.
type Networks []Network

// Network is an address range, or one address.
type Network struct{ netip.Prefix }

// Allows reports whether the list is empty or holds the address.
func (n Networks) Allows(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return len(n) == 0 || slices.ContainsFunc(n, func(network Network) bool { return network.Contains(addr) })
}

// UnmarshalYAML accepts 10.0.0.0/8 or 10.1.2.3.
func (n *Network) UnmarshalYAML(node *yaml.Node) error {
	if addr, err := netip.ParseAddr(node.Value); err == nil {
		addr = addr.Unmap()
		n.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		return nil
	}
	prefix, err := netip.ParsePrefix(node.Value)
	if err != nil {
		return badValue(node, "%q is not an address or a range such as 10.0.0.0/8", node.Value)
	}
	n.Prefix = prefix.Masked()
	return nil
}

// Pattern is a name in which * stands for any text.
type Pattern string

// Matches reports whether the whole name fits.
func (p Pattern) Matches(name string) bool {
	head, rest, wild := strings.Cut(string(p), "*")
	if !wild {
		return name == head
	}
	name, ok := strings.CutPrefix(name, head)
	for ok {
		var piece string
		if piece, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, piece)
		}
		_, name, ok = strings.Cut(name, piece)
	}
	return false
}

// AnyMatches reports whether one of the patterns fits the name.
func AnyMatches(patterns []Pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(name) })
}

// TableName is written database.table. It converts to a catalog.Name.
type TableName struct {
	Database, Table string
}

func (n TableName) String() string { return n.Database + "." + n.Table }

// UnmarshalYAML cuts the name at its first dot.
func (n *TableName) UnmarshalYAML(node *yaml.Node) error {
	n.Database, n.Table, _ = strings.Cut(node.Value, ".")
	if n.Database == "" || n.Table == "" {
		return badValue(node, "%q is not a name of the form database.table", node.Value)
	}
	return nil
}

// badValue is an error that the decoder collects with the others.
func badValue(node *yaml.Node, format string, args ...any) error {
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: ", node.Line) + fmt.Sprintf(format, args...)}}
}
