package testcluster

import (
	"archive/tar"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
	"github.com/schollz/progressbar/v3"
)

const (
	engineVersion = "26.7.3-stable.1"
	engineMember  = "package/libchdb.so"
	// engineVar names a libchdb.so to use in place of the download.
	engineVar = "SHARDWISE_ENGINE"
)

// enginePackage is the engine as its makers publish it on npm.
type enginePackage struct{ name, integrity string }

// A platform is listed once its archive's hash is pinned: nothing unverified is ever loaded.
var enginePackages = map[string]enginePackage{
	"linux/amd64": {"@chdb/lib-linux-x64-gnu", "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="},
}

// locateEngine returns the path of the shared library, and fetches it the first time.
func locateEngine(ctx context.Context, progress io.Writer) (string, error) {
	if !engineIncluded {
		return "", errors.New("this static build cannot run ClickHouse nodes: use one built without the noengine tag")
	}
	if path := os.Getenv(engineVar); path != "" {
		return filepath.Abs(path)
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	pinned, ok := enginePackages[platform]
	if !ok {
		return "", fmt.Errorf("no ClickHouse engine is pinned for %s: run `npm install @chdb/lib-PLATFORM@%s` "+
			"(PLATFORM is linux-arm64-gnu, darwin-arm64 or darwin-x64), and set %s to the path of its libchdb.so", platform, engineVersion, engineVar)
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "libchdb-"+engineVersion+".so")
	if progress == nil {
		progress = io.Discard
	}
	return path, MakeOnce(ctx, path, func(scratch string) (string, error) { return pinned.fetch(ctx, scratch, progress) })
}

// MakeOnce sees that path exists. If it does not, one process calls build with an empty folder, while
// any others wait. What build returns is then renamed to path, so path is never half made.
func MakeOnce(ctx context.Context, path string, build func(scratch string) (built string, err error)) error {
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	scratch := path + ".partial"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return err
	}
	built, err := build(scratch)
	if err == nil {
		err = os.Rename(built, path)
	}
	return errors.Join(err, os.RemoveAll(scratch))
}

func (p enginePackage) fetch(ctx context.Context, dir string, progress io.Writer) (string, error) {
	archive, err := p.download(ctx, dir, progress)
	if err != nil {
		return "", err
	}
	library := filepath.Join(dir, "libchdb.so")
	return library, p.unpack(archive, library, progress)
}

func (p enginePackage) download(ctx context.Context, dir string, progress io.Writer) (string, error) {
	if _, err := exec.LookPath("npm"); err != nil {
		return "", fmt.Errorf("npm is needed once, to fetch the ClickHouse engine: install Node.js with npm, or set %s to the path of a libchdb.so", engineVar)
	}
	spinner := progressbar.NewOptions(-1, barOptions(progress, "Fetching the ClickHouse engine with npm (once)")...)
	defer func() { _ = spinner.Finish() }()
	npm := exec.CommandContext(ctx, "npm", "pack", "--loglevel=error", "--ignore-scripts", p.name+"@"+engineVersion)
	npm.Dir = dir
	if output, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm could not fetch %s (%w): check the network and npm's registry setting\n%s", p.name, err, output)
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 {
		return "", errors.Join(fmt.Errorf("npm left no archive of %s", p.name), err)
	}
	return filepath.Join(dir, entries[0].Name()), nil
}

// unpack checks the whole archive against the pinned hash before it reads anything out of it.
func (p enginePackage) unpack(archive, library string, progress io.Writer) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	hash := sha512.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != p.integrity {
		return fmt.Errorf("%s has hash %s, not the pinned %s: refusing to load it", p.name, got, p.integrity)
	}
	unzipped, err := gzip.NewReader(io.NewSectionReader(file, 0, size))
	if err != nil {
		return err
	}
	members := tar.NewReader(unzipped)
	for {
		header, err := members.Next()
		if err != nil {
			return fmt.Errorf("looking for %s in %s: %w", engineMember, p.name, err)
		}
		if header.Name != engineMember {
			continue
		}
		out, err := os.OpenFile(library, os.O_CREATE|os.O_WRONLY, 0o755)
		if err != nil {
			return err
		}
		bar := progressbar.NewOptions64(header.Size, append(barOptions(progress, "Unpacking"), progressbar.OptionShowBytes(true))...)
		_, err = io.Copy(io.MultiWriter(out, bar), members)
		return errors.Join(err, out.Sync(), out.Close())
	}
}

func barOptions(progress io.Writer, description string) []progressbar.Option {
	return []progressbar.Option{
		progressbar.OptionSetWriter(progress),
		progressbar.OptionSetDescription(description),
		progressbar.OptionThrottle(200 * time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(200 * time.Millisecond),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	}
}
