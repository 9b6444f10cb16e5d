package classify

import (
	"bytes"
	"strings"
)

// This file judges a browser's agent by where, and how, a strange name was added to it.

// judgeDesktop doubts only a name that is written as rebranded browsers and extensions write theirs:
// like any other product, after the engine. Their users are seldom on Linux, which servers pose as.
func (a *agent) judgeDesktop() opinion {
	name, found := a.nextName(0)
	if !found {
		return person
	}
	if name.start == 0 || a.isInSystemComment(name) {
		return crawler
	}
	name, found = a.nextName(a.tail())
	if found && (a.contains("linux x86_64") || a.isScribbled(name)) {
		return crawler
	}
	return doubtful
}

// judgeDevice doubts any name on a device, where countless apps add theirs to a web view. Chrome on
// Android is no web view, so there a last word with no version, or a suspect one, is a crawler's.
func (a *agent) judgeDevice() opinion {
	name, found := a.nextName(a.tail())
	if found && (name.end == len(a.text) || a.has(roleSuspect)) && isAndroidChrome(a.raw[:name.start]) {
		return crawler
	}
	return doubtful
}

func isAndroidChrome(agent string) bool {
	return strings.HasSuffix(agent, " Mobile Safari/537.36 ") && isMainstream(agent) &&
		!strings.Contains(agent, "; wv") && !strings.Contains(agent, "Version/")
}

// isInSystemComment spots "(Name; Windows NT 10.0)" and "(X11; Linux x86_64; Name)".
// Elsewhere in that comment, distributions, toolbars and PC makers leave their names.
func (a *agent) isInSystemComment(name span) bool {
	before, after := a.raw[:name.start], a.raw[name.end:]
	if before == "Mozilla/5.0 (" {
		return strings.HasPrefix(after, "; Windows") || strings.HasPrefix(after, "; Macintosh")
	}
	return strings.Contains(before, "Linux x86_64; ") && !strings.Contains(before, ")")
}

// isScribbled spots "; Name", " (Name)" and " name" after a whole browser's agent. A browser would write " Name".
func (a *agent) isScribbled(name span) bool {
	lowerCase := isLower(a.raw[name.start]) && isLower(a.raw[name.start+1])
	return a.contains("safari/") && (lowerCase || strings.ContainsAny(a.raw[a.tail():name.start], ";,(["))
}

// hasSplicedVersion spots "Chrome/105.0Acme/6", where a script changed the version and lost the space after it.
func (a *agent) hasSplicedVersion() bool {
	_, rest, _ := bytes.Cut(a.text, []byte(" chrome/"))
	rest = bytes.TrimLeft(rest, "0123456789.")
	return len(rest) > 2 && isLetter(rest[0]) && isLetter(rest[1]) && isLetter(rest[2])
}

// signsEngineComment spots "(KHTML, like Gecko; Name)". Browsers and apps leave that comment alone.
func (a *agent) signsEngineComment() bool {
	_, rest, _ := bytes.Cut(a.text, []byte("like gecko"))
	if len(rest) == 0 || rest[0] != ';' && rest[0] != ',' {
		return false
	}
	from := len(a.text) - len(rest)
	name, found := a.nextName(from)
	return found && !strings.Contains(a.raw[from:name.start], ")")
}

// tail returns where a WebKit agent's standard part ends, or the end of any other agent.
func (a *agent) tail() int {
	for _, last := range []string{"safari/", "like gecko)"} {
		if at := bytes.LastIndex(a.text, []byte(last)); at >= 0 {
			return at + len(last)
		}
	}
	return len(a.text)
}
