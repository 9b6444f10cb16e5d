package config

import (
	"bytes"
	"fmt"
	"sort"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// keyLines maps each key of a valid TOML text, in lower case, to its first line.
func keyLines(text []byte) map[string]int {
	finder := lineFinder{lines: map[string]int{}}
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		finder.lineEnds = append(finder.lineEnds, end)
	}

	var parser unstable.Parser
	parser.Reset(text)
	table, repeats := "", map[string]int{}
	for parser.NextExpression() {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table:
			table, _ = finder.key("", node, repeats)
		case unstable.ArrayTable:
			array, line := finder.key("", node, repeats)
			table = item(array, repeats[array])
			repeats[array]++
			finder.lines[table] = line
		case unstable.KeyValue:
			finder.keyValue(table, node)
		}
	}
	return finder.lines
}

type lineFinder struct {
	lineEnds []int
	lines    map[string]int
}

func item(key string, index int) string { return fmt.Sprintf("%s[%d]", key, index) }

// key records each part of a dotted key. A part that names an array of tables
// stands for its latest table.
func (f *lineFinder) key(path string, node *unstable.Node, repeats map[string]int) (string, int) {
	line := 0
	for parts := node.Key(); parts.Next(); {
		if repeats[path] > 0 {
			path = item(path, repeats[path]-1)
		}
		path = strings.TrimPrefix(path+"."+strings.ToLower(string(parts.Node().Data)), ".")
		line = 1 + sort.SearchInts(f.lineEnds, int(parts.Node().Raw.Offset)+1)
		if f.lines[path] == 0 {
			f.lines[path] = line
		}
	}
	return path, line
}

func (f *lineFinder) keyValue(table string, node *unstable.Node) {
	path, _ := f.key(table, node, nil)
	f.value(path, node.Value())
}

func (f *lineFinder) value(path string, node *unstable.Node) {
	for children, i := node.Children(), 0; children.Next(); i++ {
		if node.Kind == unstable.InlineTable {
			f.keyValue(path, children.Node())
		} else {
			f.value(item(path, i), children.Node())
		}
	}
}
