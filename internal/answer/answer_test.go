package answer

import "testing"

func TestCompare(t *testing.T) {
	const head = "k\tv\nUInt64\tArray(Float64)\n"
	for _, c := range []struct {
		name, got, want string
		order           Order
		same            bool
	}{
		{"another order", head + "1\t[1]\n2\t[2]\n", head + "2\t[2]\n1\t[1]\n", Unordered, true},
		{"another order where it is fixed", head + "1\t[1]\n2\t[2]\n", head + "2\t[2]\n1\t[1]\n", Ordered, false},
		{"ties", head + "1\t[1]\n1\t[2]\n", head + "1\t[2]\n1\t[1]\n", OrderedBy("SELECT (SELECT 1 ORDER BY v) ORDER BY t.k DESC LIMIT 2"), true},
		{"not ties", head + "1\t[1]\n1\t[2]\n", head + "1\t[2]\n1\t[1]\n", OrderedBy("SELECT * ORDER BY k, 2"), false},
		{"a float's last digit", head + "1\t[0.30000000000000004]\n", head + "1\t[0.3]\n", Ordered, true},
		{"another float", head + "1\t[0.300001]\n", head + "1\t[0.3]\n", Unordered, false},
		{"nan", head + "1\t[nan]\n", head + "1\t[0]\n", Unordered, false},
		{"a big integer", head + "9007199254740993\t[]\n", head + "9007199254740992\t[]\n", Unordered, false},
		{"a doubled row", head + "1\t[]\n1\t[]\n2\t[]\n", head + "1\t[]\n2\t[]\n2\t[]\n", Unordered, false},
		{"a lost row", head, head + "1\t[]\n", Unordered, false},
		{"totals", head + "1\t[]\n\n0\t[]\n", head + "1\t[]\n\n0\t[]\n", Ordered, true},
		{"a name", "a\nUInt8\n", "b\nUInt8\n", Unordered, false},
		{"a type", "a\nUInt8\n", "a\nUInt16\n", Unordered, false},
		{"a decimal's zeros", "a\nDecimal(9, 2)\n10.00\n", "a\nDecimal(9, 2)\n10\n", Unordered, true},
		{"an integer's zeros", "a\nUInt8\n10\n", "a\nUInt8\n1\n", Unordered, false},
	} {
		if err := Compare(c.got, c.want, c.order); (err == nil) != c.same {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
