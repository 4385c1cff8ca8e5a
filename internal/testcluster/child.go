//go:build !noengine

package testcluster

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
)

const engineIncluded = true

// The engine is `clickhouse local`, which keeps its listeners only while a statement runs.
const serveForever = "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; " +
	"SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"

func init() {
	engine, dir := os.Getenv(childEngineVar), os.Getenv(childDirVar)
	if engine == "" {
		return
	}
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	go func() {
		<-hangup
		if os.Getenv(childTemporaryVar) == "true" {
			// Becoming rm ends the engine's threads first, which would otherwise write on into the folder.
			signal.Ignore(syscall.SIGHUP)
			_ = syscall.Exec("/bin/rm", []string{"rm", "-rf", "--", dir}, nil)
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // exit would run the engine's destructors under its threads
	}()
	fmt.Fprintln(os.Stderr, runEngine(engine, filepath.Join(dir, "config.xml")))
	os.Exit(1)
}

// runEngine blocks while the node serves, and says why it ended.
func runEngine(path, config string) error {
	runtime.LockOSThread()
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return err
	}
	var (
		enableSignalHandlers func(enabled int32)
		run                  func(argc int32, argv **byte) uintptr
		resultError          func(result uintptr) string
	)
	purego.RegisterLibFunc(&enableSignalHandlers, library, "chdb_set_signal_handlers_enabled")
	purego.RegisterLibFunc(&run, library, "chdb_query_cmdline")
	purego.RegisterLibFunc(&resultError, library, "chdb_result_error")

	arguments := []string{"clickhouse", "--config-file", config, "--interactive", "--query", serveForever}
	argv, err := syscall.SlicePtrFromStrings(arguments)
	if err != nil {
		return err
	}
	enableSignalHandlers(0)
	result := run(int32(len(arguments)), &argv[0])
	runtime.KeepAlive(argv)
	return fmt.Errorf("the engine stopped: %s", resultError(result))
}
