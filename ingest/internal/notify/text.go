package notify

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shorten cuts text to a number of bytes. Services count characters or UTF-16
// units, of which there are never more than bytes.
func shorten(text string, most int) string {
	const ellipsis = "…"
	if len(text) <= most {
		return text
	}
	end := most - len(ellipsis)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// Slack's mentions and links all need angle brackets.
var escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// A link is matched first so that it can be left whole: Discord shows a backslash inside one.
var discordMarkup = regexp.MustCompile("https?://[\\w./?=&%#~:+-]+|[\\\\*_~`|\\[\\]<]|(?m:^ *[-#>])")

func escapeDiscord(text string) string {
	return discordMarkup.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "http") {
			return match
		}
		last := len(match) - 1
		return match[:last] + `\` + match[last:]
	})
}

var mention = regexp.MustCompile(`\B@\b`)

// muteMentions puts an invisible word joiner into each @name, which Telegram
// would otherwise ping even in plain text.
func muteMentions(text string) string { return mention.ReplaceAllString(text, "@\u2060") }
