//go:build python

package clients

import (
	"cmp"
	"os"
	"testing"
)

// Each library may be installed for another interpreter. The script .ci/steps/clients installs both.
func TestPythonClients(t *testing.T) {
	env := startShop(t)
	for _, library := range []struct{ name, interpreter, address string }{
		{"connect", os.Getenv("CONNECT_PYTHON"), httpAddress(env)},
		{"driver", os.Getenv("DRIVER_PYTHON"), env.NativeAddr},
	} {
		t.Run(library.name, func(t *testing.T) {
			python := cmp.Or(library.interpreter, "python3")
			runScenario(t, env, startScript(t, "testdata/python", python, "client.py", library.name, library.address, env.Database))
		})
	}
}
