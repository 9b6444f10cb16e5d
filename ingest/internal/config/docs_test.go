package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cupo-dev/cupo/ingest/internal/config"
	"github.com/cupo-dev/cupo/ingest/internal/cupotest"
)

// A block marked "toml wrangler" is the Worker's config, not ours.
var tomlBlock = regexp.MustCompile("(?s)```toml\n(.*?)```")

func TestEveryExampleInTheDocsLoads(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(cupotest.Root(), "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	examples := 0
	for _, page := range append(pages, filepath.Join(cupotest.Root(), "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range tomlBlock.FindAllStringSubmatch(string(text), -1) {
			examples++
			example := match[1]
			// A fragment may speak of the manual's two providers without defining them.
			for name, definition := range map[string]string{"open-meteo": `preset = "open-meteo"`, "fines": `limits = [{ per = "month", max = 10000 }]`} {
				if header := "[providers." + name + "]"; !strings.Contains(example, header) {
					example += "\n" + header + "\n" + definition + "\n"
				}
			}
			if _, err := config.Parse(filepath.Base(page), []byte(example)); err != nil {
				t.Errorf("%v\nin\n%s", err, match[1])
			}
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}
