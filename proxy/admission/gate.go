// Package admission holds each user to a rate and to a number of queries at once.
package admission

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"shardwise/internal/config"
	"shardwise/internal/exception"
)

// Gate counts each user's queries. The counts outlive a change of limits. The zero value is ready.
type Gate struct {
	mu    sync.Mutex
	users map[string]*line
}

// line is one user's running queries, and those that wait, first come first.
type line struct {
	running, capacity int
	waiting           []chan struct{}
	rate              *rate.Limiter
}

// Bounds reports whether the limits call for Enter at all.
func Bounds(limits *config.UserLimits) bool {
	return limits.MaxConcurrent > 0 || limits.MaxPerMinute > 0
}

// Enter waits for the user's turn. If it returns nil, the caller must Leave.
func (g *Gate) Enter(ctx context.Context, user string, limits *config.UserLimits) error {
	turn, err := g.join(user, limits)
	if turn == nil {
		return err
	}
	timer := time.NewTimer(limits.MaxQueueTime)
	defer timer.Stop()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-timer.C:
		err = exception.New(exception.TooManyQueries, fmt.Sprintf(
			"The query waited %s (max_queue_time) behind the %d that user %s may run at once", limits.MaxQueueTime, limits.MaxConcurrent, user))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.users[user]
	if at := slices.Index(l.waiting, turn); at >= 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	} else {
		l.running--
		l.advance()
	}
	return err
}

// join returns a channel to wait on, or nil if the query is admitted or refused at once.
func (g *Gate) join(user string, limits *config.UserLimits) (chan struct{}, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.users[user]
	if l == nil {
		if l = new(line); g.users == nil {
			g.users = map[string]*line{}
		}
		g.users[user] = l
	}
	l.capacity = limits.MaxConcurrent
	l.advance()
	if !l.hasRoom() && len(l.waiting) >= limits.MaxQueued {
		return nil, exception.New(exception.TooManyQueries, fmt.Sprintf(
			"Too many simultaneous queries for user %s: %d run (max_concurrent) and %d wait (max_queued)", user, l.running, len(l.waiting)))
	}
	if perMinute := limits.MaxPerMinute; perMinute > 0 {
		if l.rate == nil || l.rate.Burst() != perMinute {
			l.rate = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		}
		if !l.rate.Allow() {
			return nil, exception.New(exception.QuotaExceeded, fmt.Sprintf("User %s may start %d queries a minute (max_per_minute)", user, perMinute))
		}
	}
	if l.hasRoom() {
		l.running++
		return nil, nil
	}
	turn := make(chan struct{})
	l.waiting = append(l.waiting, turn)
	return turn, nil
}

// Leave gives the user's place to the next in line.
func (g *Gate) Leave(user string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.users[user]
	l.running--
	l.advance()
}

// Waiting counts the queued queries of all users.
func (g *Gate) Waiting() (count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, l := range g.users {
		count += len(l.waiting)
	}
	return count
}

func (l *line) hasRoom() bool { return l.capacity == 0 || l.running < l.capacity }

func (l *line) advance() {
	for len(l.waiting) > 0 && l.hasRoom() {
		close(l.waiting[0])
		l.waiting = l.waiting[1:]
		l.running++
	}
}
