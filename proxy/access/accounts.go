// Package access asks the nodes what a user may do and how the user's queries are set up,
// and believes the answers for a stated time.
package access

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2"

	"shardwise/internal/exception"
)

const (
	maxAccounts = 4096
	maxAnswers  = 4096
	// queryCache is the setting under which a server refuses questions about itself.
	queryCache = "use_query_cache"
)

// Ask runs a statement as one user and returns its rows.
type Ask func(ctx context.Context, sql string) ([][]string, error)

// Key tells apart clients to whom a node may give different answers.
type Key struct {
	Cluster        uint64
	User, Password string
	// Roles spells the roles that the client chose, and is empty for the default ones.
	Roles string
}

// Accounts remembers users who have signed in. It is safe for concurrent use.
type Accounts struct {
	known *lru.Cache[Key, *facts]
}

// facts is all that is known about one key. It expires as a whole.
type facts struct {
	born     time.Time
	identity memo[identity]
	settings memo[*Settings]
	grants   memo[bool]
	policies memo[Policies]
}

type identity struct {
	database string
	roles    []string
}

// Account is a user whose password a node has accepted, as one query sees it.
type Account struct {
	User string
	// Database is the user's default one, and Roles are all the enabled ones.
	Database string
	Roles    []string

	facts *facts
	ask   Ask
}

// New returns an empty set of accounts.
func New() *Accounts {
	known, _ := lru.New[Key, *facts](maxAccounts) // Only a size below 1 fails.
	return &Accounts{known: known}
}

// Open signs a user in, unless that was done within maxAge.
func (a *Accounts) Open(ctx context.Context, key Key, maxAge time.Duration, ask Ask) (*Account, error) {
	known, ok := a.known.Get(key)
	if !ok || time.Since(known.born) >= maxAge {
		known = &facts{born: time.Now()}
		a.known.Add(key, known)
	}
	who, err := known.identity.get(ctx, "", func() (identity, error) {
		lines, err := List(ctx, ask, "arrayMap(name -> [name], arrayPushFront(arraySort(enabledRoles()), currentDatabase()))", "")
		if err != nil {
			return identity{}, err
		}
		names := Column(lines)
		return identity{database: names[0], roles: names[1:]}, nil
	})
	if err != nil {
		a.known.Remove(key)
		return nil, err
	}
	return &Account{User: key.User, Database: who.database, Roles: who.roles, facts: known, ask: ask}, nil
}

// memo remembers answers. Those who ask at once share one question, and a failure is not remembered.
type memo[T any] struct {
	mu      sync.Mutex
	answers map[string]*answer[T]
}

type answer[T any] struct {
	ready chan struct{}
	value T
	err   error
}

func (m *memo[T]) get(ctx context.Context, question string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	known, asked := m.answers[question]
	if !asked {
		if m.answers == nil || len(m.answers) >= maxAnswers {
			m.answers = map[string]*answer[T]{}
		}
		known = &answer[T]{ready: make(chan struct{})}
		m.answers[question] = known
	}
	m.mu.Unlock()
	if !asked {
		defer close(known.ready)
		if known.value, known.err = load(); known.err != nil {
			m.mu.Lock()
			delete(m.answers, question)
			m.mu.Unlock()
		}
		return known.value, known.err
	}
	select {
	case <-known.ready:
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
	if known.err != nil {
		// The failure may have been the other query's own cancellation.
		return load()
	}
	return known.value, nil
}

// List evaluates an Array(Array(String)) expression. It travels as one String
// value, so that no limit on rows in the user's profile can shorten it.
// From is the rest of the SELECT, or empty, and settings are assignments.
func List(ctx context.Context, ask Ask, expression, from string, settings ...string) ([][]string, error) {
	value, err := Value(ctx, ask, "arrayStringConcat(arrayMap(line -> concat(arrayStringConcat(arrayMap(field -> hex(field), line), ' '), ';'), "+expression+")) "+from, settings...)
	if err != nil {
		return nil, err
	}
	var lines [][]string
	for line, rest, ok := strings.Cut(value, ";"); ok; line, rest, ok = strings.Cut(rest, ";") {
		fields := strings.Split(line, " ")
		for i, field := range fields {
			text, err := hex.DecodeString(field)
			if err != nil {
				return nil, err
			}
			fields[i] = string(text)
		}
		lines = append(lines, fields)
	}
	return lines, nil
}

// Value selects one String.
func Value(ctx context.Context, ask Ask, selection string, settings ...string) (string, error) {
	sql := "SELECT " + selection
	rows, err := ask(ctx, withSettings(sql, settings))
	if code := exception.CodeOf(err); code == exception.CachedNondeterministic || code == exception.CachedSystemTable {
		settings = append(slices.Clip(settings), queryCache+" = 0")
		rows, err = ask(ctx, withSettings(sql, settings))
	}
	if err == nil && len(rows) == 0 {
		// The user's offset has skipped the row.
		rows, err = ask(ctx, withSettings(sql, append(slices.Clip(settings), "offset = 0")))
	}
	return only(rows, err)
}

func withSettings(sql string, settings []string) string {
	if len(settings) == 0 {
		return sql
	}
	return sql + " SETTINGS " + strings.Join(settings, ", ")
}

func only(rows [][]string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	if len(rows) == 0 {
		return "", exception.New(exception.LogicalError, "A node gave no answer to a question about the user")
	}
	return rows[0][0], nil
}

// Column returns each line's first field.
func Column(lines [][]string) []string {
	values := make([]string, len(lines))
	for i, line := range lines {
		values[i] = line[0]
	}
	return values
}
