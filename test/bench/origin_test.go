package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/bench/report"
)

const (
	pgkeelImage  = "../../build/images/container"
	patroniImage = "../../build/bench-images/container"
)

func buildPatroniImage(t *testing.T) {
	t.Helper()
	build := exec.CommandContext(t.Context(), "../../images/build")
	build.Env = append(build.Environ(), "IMAGE_DIR=build/bench-images", "EXTRA_PACKAGES=patroni python3-etcd etcd-server haproxy")
	build.Stdout, build.Stderr = os.Stdout, os.Stderr
	require.NoError(t, build.Run())
}

// image has all the packages that the part measures.
func (p part) image() string {
	if !p.cluster.setup.IsPgkeel() || p.name == "throughput" {
		return patroniImage
	}
	return pgkeelImage
}

func (p part) origin(t *testing.T) report.Origin {
	t.Helper()
	command := "make bench ONLY=" + p.name
	switch {
	case p.answersTo("saturation"):
		command += fmt.Sprintf(" DURATION=%s", *duration)
	case !p.answersTo("rest"):
		command += fmt.Sprintf(" RUNS=%d", *runs)
	}
	return report.Origin{
		Date: time.Now().UTC().Format(time.DateOnly), Command: command, Version: strings.TrimSpace(read(t, "../../VERSION")),
		Hardware: hardware(t), Packages: packages(t, p.image()),
	}
}

func hardware(t *testing.T) string {
	t.Helper()
	processor := runtime.GOARCH
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindStringSubmatch(read(t, "/proc/cpuinfo")); model != nil {
		processor = model[1]
	}
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux %s", runtime.NumCPU(), processor,
		figure(t, `MemTotal:\s*(\d+)`, read(t, "/proc/meminfo"))/(1<<20),
		regexp.MustCompile(`^\d+\.\d+`).FindString(read(t, "/proc/sys/kernel/osrelease")))
}

func packages(t *testing.T, image string) map[string]string {
	t.Helper()
	measured := regexp.MustCompile(`(?m)^(postgresql-\d+|pgbouncer|keepalived|patroni|etcd-server|haproxy)[\s=]+(\S+)`)
	versions := map[string]string{}
	for _, match := range measured.FindAllStringSubmatch(read(t, filepath.Join(image, "packages.txt")), -1) {
		versions[match[1]] = match[2]
	}
	require.NotEmpty(t, versions)
	return versions
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// figure returns the number that the pattern's group matches.
func figure(t *testing.T, pattern, text string) float64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "no %s in:\n%s", pattern, text)
	return number(t, match[1])
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}
