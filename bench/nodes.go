package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"shardwise/internal/testcluster"
)

// dataOptions choose the data and the cluster.
type dataOptions struct {
	Scale  float64 `default:"1" help:"The scale factor."`
	Shards int     `default:"4" help:"The number of shards."`
	Data   string  `type:"existingdir" placeholder:"DIR" help:"Use this folder's TABLE.parquet, qNN.sql and qNN.json in place of generating them. --scale must say their scale."`
}

// Validate is called by the command line's parser.
func (o dataOptions) Validate() error {
	if o.Scale <= 0 || o.Shards < 1 {
		return errors.New("--scale and --shards must be positive")
	}
	return nil
}

func (o dataOptions) files(ctx context.Context, suite string) (string, error) {
	if o.Data != "" {
		return o.Data, nil
	}
	return generate(ctx, suite, o.Scale)
}

// startTPC starts nodes that hold a suite, and returns the folder of its files too.
func (o dataOptions) startTPC(ctx context.Context, suite, layout string) (*testcluster.Cluster, string, error) {
	dir, err := o.files(ctx, suite)
	if err != nil {
		return nil, "", err
	}
	source := sha256.Sum256([]byte(dir))
	name := fmt.Sprintf("%s-sf%g-%s-%x", suite, o.Scale, layout, source[:3])
	cluster, err := startLoaded(ctx, name, o.Shards, func(cluster *testcluster.Cluster) (testcluster.Dataset, error) {
		return tpcDataset(ctx, cluster.Reference, suite, layout, dir)
	})
	return cluster, dir, err
}

// startLoaded starts shards and a reference node. They keep their data under name, so it is loaded once.
func startLoaded(ctx context.Context, name string, shards int, dataset func(*testcluster.Cluster) (testcluster.Dataset, error)) (*testcluster.Cluster, error) {
	dir, err := cached(fmt.Sprintf("nodes-%s-%dshards", name, shards))
	if err != nil {
		return nil, err
	}
	cluster, err := testcluster.Start(ctx, testcluster.Options{Shards: shards, Reference: true, Dir: dir, Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	err = testcluster.MakeOnce(ctx, filepath.Join(dir, "loaded"), func(marker string) (string, error) {
		log.Print("loading the nodes in ", dir)
		data, err := dataset(cluster)
		if err != nil {
			return "", err
		}
		return marker, cluster.Load(ctx, data)
	})
	if err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

func filesEnding(dir, suffix string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no %s file", dir, suffix)
	}
	return paths, nil
}
