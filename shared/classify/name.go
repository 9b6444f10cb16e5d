package classify

import (
	"bytes"
	"strings"
)

const (
	maxNameBytes = 40
	unknownName  = "unknown"
)

type span struct{ start, end int }

// nextName finds the next run of words that browsers do not send, such as "Acme Link Checker", without its version.
func (a *agent) nextName(from int) (name span, found bool) {
	for at := from; at < len(a.text); {
		if !isNameByte(a.text[at]) {
			at++
			continue
		}
		word := span{at, at}
		for word.end < len(a.text) && isNameByte(a.text[word.end]) {
			word.end++
		}
		at = word.end
		strange := a.isStrange(a.text[word.start:word.end])
		switch {
		case found && (!strange || word.start != name.end+1 || a.text[name.end] != ' '):
			return name, true
		case found:
			name.end = word.end
		case strange && (word.start == 0 || a.text[word.start-1] != '/'):
			name, found = word, true
		}
	}
	return name, found
}

// isStrange passes over versions, locales and build numbers, which have no three letters in a row.
func (a *agent) isStrange(word []byte) bool {
	run := 0
	for i, c := range word {
		if !isLetter(c) {
			run = 0
			continue
		}
		run++
		if run >= 3 && (i+1 == len(word) || !isLetter(word[i+1])) && !a.familiar[string(word[i+1-run:i+1])] {
			return true
		}
	}
	return false
}

// markedName returns the name that holds the agent's crawler word, as in "AcmeBot/1.0", unless that is part of an address.
func (a *agent) markedName() (span, bool) {
	name, found := a.nextName(0)
	for found && name.end <= a.markedAt {
		name, found = a.nextName(name.end)
	}
	return name, found && name.start <= a.markedAt && !a.isAddress(name)
}

func (a *agent) isAddress(name span) bool {
	rest := a.text[name.end:]
	return bytes.HasPrefix(rest, []byte(":/")) || bytes.HasPrefix(rest, []byte("@")) ||
		string(a.text[name.start:name.end]) == "mailto" || name.start > 0 && a.text[name.start-1] == '@'
}

// ownName names a crawler that has no row: by its product, or else by the host that it points to.
func (a *agent) ownName() string {
	name, found := a.nextName(0)
	introduced := a.listed == nil && (name.start == 0 || bytes.HasSuffix(a.text[:name.start], []byte("compatible; ")))
	if marked, ok := a.markedName(); ok && !introduced {
		name = marked
	}
	if found && !a.isAddress(name) {
		return safeName(a.raw[name.start:name.end])
	}
	_, host, found := strings.Cut(a.raw, "://")
	if !found {
		_, host, _ = strings.Cut(a.raw, "@")
	}
	return safeName(strings.TrimPrefix(host, "www."))
}

// safeName copies the start of s that is fit for a label, a file or a spreadsheet cell.
func safeName(s string) string {
	for s != "" && !isLetter(s[0]) && !isDigit(s[0]) {
		s = s[1:]
	}
	end := 0
	for end < min(len(s), maxNameBytes) && (isNameByte(s[end]) || s[end] == ' ') {
		end++
	}
	if end == 0 {
		return unknownName
	}
	return strings.Clone(strings.TrimRight(s[:end], " ._-"))
}

func isNameByte(c byte) bool { return isLetter(c) || isVersionByte(c) || c == '-' }
