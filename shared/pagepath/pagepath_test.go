package pagepath_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cupo-dev/cupo/shared/pagepath"
)

func TestNormalize(t *testing.T) {
	for want, spellings := range map[string][]string{
		"/town/são paulo": {"/town/s%C3%A3o%20paulo", "/town/s%c3%a3o paulo", "/town/são paulo/", "town/são paulo?units=c#now"},
		"/town/a":         {"https://example.com/town/a?x=/y", "//town//a", "/.well-known/../town/./a", "/town/%2e%2e/town/a"},
		"/":               {"", "/", "/..", "https://example.com", "?x"},
		"/100%":           {"/100%25", "/100%"},
		"/a%2Fb%3F%0A":    {"/a%2fb%3f%0a"},
		"/%FF":            {"/%FF"},
	} {
		for _, spelling := range spellings {
			if got := pagepath.Normalize(spelling); got != want {
				t.Errorf("%q became %q, want %q", spelling, got, want)
			}
		}
	}
}

func TestForCrawlers(t *testing.T) {
	for path, want := range map[string]bool{
		"/robots.txt": true, "/sitemap.xml": true, "/town/sitemap/3.xml": true, "/sitemap_index.xml.gz": true, "/.well-known/security.txt": true,
		"/town/sitemap-city": false, "/town/robots.txt": false, "/feed.xml": false, "/.well-knownx": false,
	} {
		if pagepath.ForCrawlers(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestPatternsThatWouldSilentlyMatchNothingAreRefused(t *testing.T) {
	for _, text := range []string{"", "town/*", "/town/[slug]", "/town/:slug", "/a**", "/town/.*", "/search?q=*"} {
		if _, err := pagepath.ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	asRegexp := map[string]string{"a": "/a", "ab": "/ab", "*": "/[^/]+", "a*": "/a[^/]*", "**": "(/[^/]+)*"}
	rapid.Check(t, func(t *rapid.T) {
		segments := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "*", "a*", "**"}), 0, 4).Draw(t, "pattern")
		var parts []string
		for _, segment := range segments {
			parts = append(parts, asRegexp[segment])
		}
		expression := regexp.MustCompile("^" + strings.Join(parts, "") + "$")
		pattern, err := pagepath.ParsePattern("/" + strings.Join(segments, "/"))
		if err != nil {
			t.Fatal(err)
		}
		for range 30 {
			path := "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "b"}), 0, 5).Draw(t, "path"), "/")
			if want := expression.MatchString(strings.TrimSuffix(path, "/")); pattern.Match(path) != want {
				t.Fatalf("%v on %s: want %v", pattern, path, want)
			}
		}
	})
}

func FuzzNormalize(f *testing.F) {
	f.Add("/town/s%C3%A3o paulo?x", "/town/**/*")
	f.Add("http://a/%2e%2E/%", "/*")
	f.Fuzz(func(t *testing.T, raw, text string) {
		path := pagepath.Normalize(raw)
		if path[0] != '/' || strings.ContainsAny(path, "?#") || strings.Contains(path+"/", "/../") {
			t.Fatalf("%q became %q", raw, path)
		}
		if pattern, err := pagepath.ParsePattern(text); err == nil {
			pattern.Match(path)
		}
	})
}
