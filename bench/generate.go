package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"shardwise/internal/testcluster"
)

//go:embed generate.py
var generator string

// cached is a path in the benchmark's part of the user's cache directory.
func cached(name string) (string, error) {
	cache, err := testcluster.CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "bench")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o755)
}

// generate returns a folder with TABLE.parquet, qNN.sql and qNN.json, and makes it the first time.
func generate(ctx context.Context, suite string, scale float64) (string, error) {
	dir, err := cached(fmt.Sprintf("%s-sf%g", suite, scale))
	if err != nil {
		return "", err
	}
	return dir, testcluster.MakeOnce(ctx, dir, func(scratch string) (string, error) {
		python, err := installDuckDB(ctx)
		if err != nil {
			return "", err
		}
		log.Printf("generating %s at scale factor %g", suite, scale)
		return scratch, runLoudly(ctx, python, "-c", generator, suite, fmt.Sprint(scale), scratch)
	})
}

// installDuckDB uses 1.0.0, as conda-forge's later builds lack the generators.
func installDuckDB(ctx context.Context) (python string, err error) {
	prefix, err := cached("duckdb")
	if err != nil {
		return "", err
	}
	// A conda environment cannot be moved, so a marker stands for it.
	return filepath.Join(prefix, "bin", "python"), testcluster.MakeOnce(ctx, prefix+".installed", func(marker string) (string, error) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return "", errors.New("micromamba is needed once, to install the TPC generators: install it, or pass --data")
		}
		log.Print("installing the TPC generators")
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		return marker, runLoudly(ctx, "micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "python-duckdb=1.0.0")
	})
}

func runLoudly(ctx context.Context, program string, arguments ...string) error {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}
