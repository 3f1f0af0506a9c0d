package fetch

import (
	"bytes"
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// readable turns HTML into text with light Markdown, and stops once that is
// longer than enough. It works on tokens and not on a tree, so its time and
// memory are linear whatever the nesting.
func readable(source string, base *url.URL, enough int) string {
	p := page{base: base}
	tokens := html.NewTokenizer(strings.NewReader(strings.TrimPrefix(source, "\ufeff")))
	for kind := tokens.Next(); kind != html.ErrorToken && len(p.out) <= enough; kind = tokens.Next() {
		switch kind {
		case html.TextToken:
			if p.hiddenDepth == 0 {
				p.text(tokens.Text())
			}
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			p.tag(kind, tokens)
		}
	}
	return string(p.out)
}

// page is the text so far, and the elements that are open at its end.
type page struct {
	base *url.URL
	out  []byte

	// What is owed before the next text. An empty element leaves no trace.
	newlines int
	space    bool
	prefix   string

	hidden      atom.Atom
	hiddenDepth int
	pre, lists  int
	// link is the target of the open link, whose text starts at out[linkStart].
	link      string
	linkStart int
}

func (p *page) tag(kind html.TokenType, tokens *html.Tokenizer) {
	name, hasAttributes := tokens.TagName()
	element := atom.Lookup(name)
	step := 1
	if kind == html.EndTagToken {
		step = -1
	}
	switch {
	case p.hiddenDepth > 0:
		if element == p.hidden && kind != html.SelfClosingTagToken {
			p.hiddenDepth += step
		}
	case isHidden(element):
		if kind == html.StartTagToken {
			p.hidden, p.hiddenDepth = element, 1
		}
	case element == atom.A:
		p.closeLink()
		if hasAttributes {
			p.openLink(attribute(tokens, "href"))
		}
	case element == atom.Base && hasAttributes:
		if base, err := p.base.Parse(attribute(tokens, "href")); err == nil {
			p.base = base
		}
	case element == atom.Img && hasAttributes:
		p.text([]byte(" " + attribute(tokens, "alt") + " "))
	default:
		p.layOut(element, step)
	}
}

func isHidden(element atom.Atom) bool {
	switch element {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe, atom.Nav, atom.Select:
		return true
	}
	return false
}

// layOut handles a start tag, whose step is 1, or an end tag, whose step is -1.
func (p *page) layOut(element atom.Atom, step int) {
	switch element {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.block(2, step, "######"[:element.String()[1]-'0']+" ")
	case atom.Li:
		p.block(1, step, strings.Repeat("  ", min(max(p.lists-1, 0), 8))+"- ")
	case atom.Ul, atom.Ol:
		if p.lists == 0 || p.lists+step == 0 {
			p.newlines = 2
		}
		p.lists = max(p.lists+step, 0)
	case atom.P, atom.Title, atom.Table, atom.Blockquote, atom.Hr, atom.Dl, atom.Section, atom.Article, atom.Main:
		p.newlines = 2
	case atom.Br, atom.Div, atom.Tr, atom.Dt, atom.Dd, atom.Header, atom.Footer, atom.Aside, atom.Summary, atom.Figcaption:
		p.newlines = max(p.newlines, 1)
	case atom.Td, atom.Th:
		if step > 0 && p.newlines == 0 {
			p.text([]byte(" | "))
		}
	case atom.Code:
		if p.pre == 0 {
			p.write([]byte("`"))
		}
	case atom.Pre:
		p.fence(step)
	}
}

func (p *page) block(newlines, step int, prefix string) {
	p.newlines, p.prefix = max(p.newlines, newlines), ""
	if step > 0 {
		p.prefix = prefix
	}
}

func (p *page) fence(step int) {
	p.pre += step
	switch {
	case p.pre < 0:
		p.pre = 0
	case p.pre == 1 && step > 0:
		p.newlines = 2
		p.write([]byte("```"))
		p.newlines = 1
	case p.pre == 0:
		p.out, p.newlines = bytes.TrimRight(p.out, "\n"), 1
		p.write([]byte("```"))
		p.newlines = 2
	}
}

func (p *page) openLink(href string) {
	if p.pre > 0 || href == "" || href[0] == '#' {
		return
	}
	if target, err := p.base.Parse(strings.TrimSpace(href)); err == nil && strings.HasPrefix(target.Scheme, "http") {
		p.link, p.linkStart = target.String(), len(p.out)
	}
}

func (p *page) closeLink() {
	if p.link != "" && len(p.out) > p.linkStart && !bytes.HasSuffix(p.out, []byte(p.link)) {
		p.out = append(p.out, " <"+p.link+">"...)
	}
	p.link = ""
}

// text adds text, and collapses its white space outside pre.
func (p *page) text(text []byte) {
	if p.pre > 0 {
		if p.newlines > 0 {
			text = bytes.TrimPrefix(text, []byte("\n"))
		}
		p.write(text)
		return
	}
	start := 0
	for i, b := range text {
		if b <= ' ' {
			p.write(text[start:i])
			p.space, start = true, i+1
		}
	}
	p.write(text[start:])
}

func (p *page) write(text []byte) {
	if len(text) == 0 {
		return
	}
	switch {
	case len(p.out) == 0:
		p.out = append(p.out, p.prefix...)
	case p.newlines > 0:
		p.out = append(p.out, "\n\n"[:p.newlines]+p.prefix...)
	case p.space:
		p.out = append(p.out, ' ')
	}
	p.out = append(p.out, text...)
	p.newlines, p.space, p.prefix = 0, false, ""
}

func attribute(tokens *html.Tokenizer, name string) string {
	for {
		key, value, more := tokens.TagAttr()
		if string(key) == name {
			return string(value)
		}
		if !more {
			return ""
		}
	}
}
