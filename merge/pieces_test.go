package merge

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"

	"shardwise/internal/chhttp"
)

// FuzzPieces cuts CSV whose values may hold quotes and newlines, and counts the rows with a real parser.
func FuzzPieces(f *testing.F) {
	f.Add("a", uint16(1), uint16(0), false)
	f.Add("x\n\"\n\"\",", uint16(30_000), uint16(12_345), false)
	f.Add(strings.Repeat("\n", 70_000), uint16(3), uint16(1), true)
	f.Fuzz(func(t *testing.T, value string, rows, skip uint16, fails bool) {
		row := `1,"` + strings.ReplaceAll(value, `"`, `""`) + "\"\n"
		count := min(int(rows), 1+4<<20/len(row))
		body := []byte(strings.Repeat(row, count))
		if fails {
			body = chhttp.AppendTrailer(body, "tag", "Code: 1. DB::Exception: failed")
		}
		w := window{skip: uint64(skip), keep: uint64(count / 2)}
		var kept []byte
		err := readPieces(bytes.NewReader(body), rowFormat{ends: atBareNewline}, "tag", func(piece []byte) error {
			if len(piece)%len(row) != 0 {
				t.Fatalf("a piece of %d bytes splits a row of %d", len(piece), len(row))
			}
			kept = append(kept, atBareNewline.cut(piece, &w)...)
			return nil
		})
		if (err != nil) != fails {
			t.Fatalf("got error %v, and the body fails: %v", err, fails)
		}
		records, err := csv.NewReader(bytes.NewReader(kept)).ReadAll()
		if want := min(count/2, max(0, count-int(skip))); err != nil || !fails && len(records) != want {
			t.Fatalf("kept %d rows, want %d: %v", len(records), want, err)
		}
	})
}

func FuzzCounters(f *testing.F) {
	f.Add(`{"read_rows":"1","elapsed_ns":"18446744073709551615"}`)
	f.Fuzz(func(t *testing.T, text string) {
		once := parseCounters(text).String()
		if twice := parseCounters(once).String(); twice != once {
			t.Fatalf("%s became %s", once, twice)
		}
	})
}
