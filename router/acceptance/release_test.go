//go:build unix

package acceptance

import (
	"flag"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var checkRelease = flag.Bool("release", false, "build the last commit as users do, which compiles everything anew")

func TestTheArchiveAndGoInstallGiveABinaryThatPlaysTheDemo(t *testing.T) {
	if !*checkRelease {
		t.Skip("give -release")
	}
	clone, elsewhere := t.TempDir(), t.TempDir()
	run := func(dir string, words ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Dir = dir
		command.Env = append(command.Environ(), "GOBIN="+elsewhere)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", words, err, output)
		}
		return string(output)
	}
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	name := "bdi-router_1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	run(clone, "git", "clone", "--quiet", "file://"+checkout, ".")
	run(clone, "go", "install", "./cmd/bdi-router")
	run(clone, "deploy/release.sh", "v1.2.3", runtime.GOOS+"/"+runtime.GOARCH)
	run(clone+"/dist/v1.2.3", "shasum", "--check", "SHA256SUMS")
	run(elsewhere, "tar", "-xzf", clone+"/dist/v1.2.3/"+name+".tar.gz")
	run(elsewhere, "rm", "-rf", clone)

	for _, binary := range []string{"./bdi-router", name + "/bdi-router"} {
		if output := run(elsewhere, binary, "demo"); !strings.Contains(output, "Every step was checked") {
			t.Errorf("%s printed:\n%s", binary, output)
		}
	}
	if version := run(elsewhere, name+"/bdi-router", "version"); !strings.Contains(version, "v1.2.3") {
		t.Errorf("the archive's version is %s", version)
	}
}
