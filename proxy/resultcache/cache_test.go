package resultcache

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func at(version *string) Version {
	return func(context.Context) (string, error) { return *version, nil }
}

func newCache() *Cache {
	c := New()
	c.Resize(4000, 1000)
	return c
}

func TestAnEntryHoldsForOneVersion(t *testing.T) {
	c, version := newCache(), "1"
	_, fill := c.Get(t.Context(), Key{}, at(&version))
	fill.Store(t.Context(), []byte("one"))
	if got, _ := c.Get(t.Context(), Key{}, at(&version)); string(got) != "one" {
		t.Fatalf("got %q", got)
	}
	version = "2"
	got, fill := c.Get(t.Context(), Key{}, at(&version))
	if got != nil {
		t.Fatalf("a stale %q", got)
	}
	// The data changes while the query runs, so its answer may be of either version.
	version = "3"
	fill.Store(t.Context(), []byte("mixed"))
	for _, version = range []string{"2", "3", ""} {
		if got, _ := c.Get(t.Context(), Key{}, at(&version)); got != nil {
			t.Fatalf("version %q has %q", version, got)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	c, version := newCache(), "1"
	for i := range 100 {
		_, fill := c.Get(t.Context(), Key{byte(i)}, at(&version))
		if fill.Store(t.Context(), []byte(strings.Repeat("x", 20*i))); c.Size() > 4000 {
			t.Fatalf("%d bytes", c.Size())
		}
	}
	if got, fill := c.Get(t.Context(), Key{99}, at(&version)); got != nil || fill != nil {
		t.Fatal("a result past the limit was kept, or is waited for")
	}
}

func TestEqualQueriesShareOneRun(t *testing.T) {
	for _, succeeds := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			c, version := newCache(), "1"
			_, first := c.Get(t.Context(), Key{}, at(&version))
			answers := make(chan []byte, 3)
			for range cap(answers) {
				go func() {
					got, _ := c.Get(t.Context(), Key{}, at(&version))
					answers <- got
				}()
			}
			if synctest.Wait(); len(answers) > 0 {
				t.Fatal("a query did not wait")
			}
			if succeeds {
				first.Store(t.Context(), []byte("shared"))
			}
			first.Abandon()
			for range cap(answers) {
				if got := <-answers; (got != nil) != succeeds {
					t.Fatalf("got %q", got)
				}
			}
		})
	}
}
