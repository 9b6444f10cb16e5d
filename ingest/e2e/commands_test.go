package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cupo-dev/cupo/ingest/internal/cupotest"
)

func TestANewcomersFirstCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(stdin string, args ...string) cupotest.Result { return cupotest.Run(t, dir, stdin, nil, args...) }

	mustContain(t, run("").Stdout, "serve", "replay")
	mustContain(t, run("", "version").Stdout, "cupo ")
	mustContain(t, run("", "check").Stderr, "cupo.toml does not exist", "cupo init")
	mustBe(t, "0 1 2", run("", "init").Status, run("", "init").Status, run("", "serv").Status)
	checked := run("", "check")
	mustBe(t, "0 true", checked.Status, checked.Stderr == "")

	line := `192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] "GET /town/lugo HTTP/1.1" 200 5 "-" "Googlebot/2.1"` + "\n"
	mustContain(t, run(line+"nonsense\n", "replay").Stdout, "Googlebot", "line 2")
	asJSON := run(line+"nonsense\n", "replay", "-", "--format", "json")
	mustBe(t, "4", cupotest.JSON(asJSON.Stdout).Number("providers", "open-meteo", "by_class", "crawler", "spent"))
	mustContain(t, asJSON.Stderr, "1 bad of 2", "line 2")
	if _, err := os.Stat(filepath.Join(dir, "cupo-data")); err == nil {
		t.Error("replay made a data folder")
	}

	mustSucceed(t, os.WriteFile(filepath.Join(dir, "bad.toml"), []byte(monthOf(-1)), 0o600))
	bad := run("", "check", "--config", "bad.toml")
	mustContain(t, bad.Stderr, "bad.toml:2: providers.p.limits[0].max")
	mustBe(t, "1 true", bad.Status, bad.Stdout == "")
}

func TestClassifyAnswersEveryLine(t *testing.T) {
	t.Parallel()
	input := "\ufeffMozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\n\nGooglebot/2.1 " + strings.Repeat("x", 1<<20) + "\ncurl/8.5.0"
	rows := strings.Split(cupotest.Run(t, t.TempDir(), input, nil, "classify").Stdout, "\n")
	mustBe(t, "5 person\t\t true crawler\tsearch\tGooglebot crawler\ttool\tcurl", len(rows), rows[0], strings.HasPrefix(rows[1], "crawler"), rows[2], rows[3])
}
