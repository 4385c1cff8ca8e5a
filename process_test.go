package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// asProgramVar makes the test binary act as the program.
const asProgramVar = "SHARDWISE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgramVar) != "" {
		main()
		return
	}
	m.Run()
}

// process is a run of the program, in a process group of its own as under a shell.
type process struct {
	*exec.Cmd
	t      *testing.T
	log    string
	exited chan struct{}
}

func start(t *testing.T, environment []string, arguments ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{exec.CommandContext(t.Context(), self, arguments...), t, filepath.Join(t.TempDir(), "output"), make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p.Dir, p.Stdout, p.Stderr = t.TempDir(), log, log
	p.Env = append(append(os.Environ(), asProgramVar+"=1"), environment...)
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	if err := syscall.Kill(-p.Process.Pid, signal); err != nil {
		p.t.Fatal(err)
	}
}

// await returns the groups of a pattern, once the running program has printed it.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	for matcher := regexp.MustCompile(pattern); ; {
		if groups := matcher.FindStringSubmatch(p.output()); groups != nil {
			return groups[1:]
		}
		select {
		case <-p.exited:
			p.t.Fatalf("it ended without printing %q:\n%s", pattern, p.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// ends waits for the end, and checks the exit status and that each phrase was printed.
func (p *process) ends(status int, phrases ...string) {
	p.t.Helper()
	<-p.exited
	if p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q: %v, want status %d:\n%s", p.Args[1:], p.ProcessState, status, p.output())
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.output(), phrase) {
			p.t.Errorf("%q did not print %q:\n%s", p.Args[1:], phrase, p.output())
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}
