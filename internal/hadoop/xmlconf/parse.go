package xmlconf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// A parser walks one document. Like Hadoop's, it goes by elements' local names
// and pays no heed to where they stand.
type parser struct {
	*loader
	source  []byte
	decoder *xml.Decoder
	at      Position // where the current token starts
	depth   int
	sawRoot bool

	text       []byte // since the last <name>, <value> or <final> opened
	inValue    bool
	property   Property
	inProperty bool
	strayTag   string // the first child of the property that Hadoop does not know

	missing    *Error // the open include's file is absent, which only a fallback excuses
	inFallback bool
}

func newParser(l *loader, path string, source []byte) *parser {
	return &parser{loader: l, source: source, decoder: xml.NewDecoder(bytes.NewReader(source)), at: Position{File: path}}
}

func (p *parser) run() error {
	for {
		p.at.Line, _ = p.decoder.InputPos()
		offset := p.decoder.InputOffset()
		token, err := p.decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && p.sawRoot:
			return nil
		case errors.Is(err, io.EOF):
			return p.errorf("the file is empty; it needs at least <configuration/>")
		case err != nil:
			p.at.Line, _ = p.decoder.InputPos()
			return p.errorf("%s", p.explain(err))
		}
		if err := p.handle(token, p.source[offset:p.decoder.InputOffset()]); err != nil {
			return err
		}
	}
}

// explain rewords the decoder's commonest complaints, and those that would quote a value.
func (p *parser) explain(err error) string {
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	switch {
	case !ok:
		return err.Error()
	case strings.HasPrefix(syntax.Msg, "invalid character entity"):
		return "a bare & or an unknown entity; write &amp; for &"
	case strings.HasPrefix(syntax.Msg, "unexpected EOF"):
		return "the file ends inside an element or comment; it may be cut off"
	case syntax.Msg == "invalid UTF-8":
		return "the text is not UTF-8; save it as UTF-8 or declare its encoding"
	case p.inValue:
		return "the <value> is malformed; end it with </value>, and write &lt; for <"
	}
	return syntax.Msg
}

func (p *parser) handle(token xml.Token, raw []byte) error {
	switch token := token.(type) {
	case xml.StartElement:
		return p.start(token, raw)
	case xml.EndElement:
		return p.end(token.Name.Local)
	case xml.CharData:
		if stray := bytes.TrimLeft(token, " \t\n"); p.depth == 0 && len(stray) > 0 {
			p.at.Line += bytes.Count(token[:len(token)-len(stray)], []byte("\n"))
			return p.errorf("text outside the root element")
		}
		p.text = append(p.text, token...)
	case xml.ProcInst:
		if strings.EqualFold(token.Target, "xml") {
			return p.errorf("the <?xml ...?> declaration must be the very first thing in the file")
		}
	case xml.Directive:
		if !bytes.HasPrefix(token, []byte("DOCTYPE")) {
			return p.errorf("<! starts neither a comment (<!-- -->) nor a DOCTYPE")
		}
		if bytes.Contains(token, []byte("<!ENTITY")) {
			return p.errorf("DTD entities are not supported; use xi:include or ${key}")
		}
	}
	return nil
}

func (p *parser) start(element xml.StartElement, raw []byte) error {
	name := element.Name.Local
	if p.depth == 0 && p.sawRoot {
		return p.errorf("<%s> stands after the end of the root element", name)
	}
	p.sawRoot = true
	if p.depth++; p.depth > maxDepth {
		return p.errorf("elements nest more than %d deep", maxDepth)
	}
	switch name {
	case "property":
		p.startProperty(attributes(element, raw))
	case "name", "value", "final", "source", "tag":
		p.text, p.inValue = p.text[:0], name == "value"
		if name == "name" {
			p.startName()
		}
	case "include":
		return p.include(attributes(element, raw))
	case "fallback":
		p.inFallback = true
	case "description":
	default:
		if p.strayTag == "" {
			p.strayTag = name
		}
	}
	return nil
}

// attributes returns an element's attributes by local name. XML turns a literal
// tab or line break in one into a space, a step that Go's decoder leaves out.
func attributes(element xml.StartElement, raw []byte) map[string]string {
	if len(element.Attr) > 0 && bytes.ContainsAny(raw, "\t\n") {
		flat := strings.NewReplacer("\t", " ", "\n", " ").Replace(string(raw))
		token, _ := xml.NewDecoder(strings.NewReader(flat)).RawToken() // it has just parsed
		element, _ = token.(xml.StartElement)
	}
	values := make(map[string]string, len(element.Attr))
	for _, attribute := range element.Attr {
		values[attribute.Name.Local] = attribute.Value
	}
	return values
}

func (p *parser) startProperty(attributes map[string]string) {
	if p.inProperty && p.property.Name != "" {
		p.notef(p.property.Position, "%q is lost: another <property> opens inside its own", p.property.Name)
	}
	value, hasValue := attributes["value"]
	p.property = Property{Name: attributes["name"], Value: value, NoValue: !hasValue, Final: attributes["final"] == "true", Position: p.at}
	p.inProperty, p.strayTag = true, ""
}

func (p *parser) startName() {
	switch {
	case !p.inProperty:
		p.notef(p.at, "this <name> is ignored: it is not inside a <property>")
		return
	case p.property.Name != "":
		p.notef(p.property.Position, "%q is lost: its <property> holds a second <name>", p.property.Name)
	}
	p.property.Position = p.at
}

func (p *parser) end(name string) error {
	p.depth--
	switch name {
	case "name":
		if len(p.text) > 0 {
			p.property.Name = Trim(string(p.text))
		}
	case "value":
		p.inValue = false
		if len(p.text) > 0 {
			p.property.Value, p.property.NoValue = string(p.text), false
		}
	case "final":
		p.property.Final = string(p.text) == "true"
		if meant, _ := ParseBool(string(p.text)); meant && !p.property.Final {
			p.notef(p.at, "this <final> has no effect: it must hold exactly true")
		}
	case "property":
		p.endProperty()
	case "include":
		if p.missing != nil && !p.inFallback {
			return p.missing
		}
		p.missing, p.inFallback = nil, false
	}
	return nil
}

func (p *parser) endProperty() {
	p.inProperty = false
	switch {
	case p.inUnusedFallback():
		return
	case p.property.Name == "":
		if !p.property.NoValue {
			p.notef(p.property.Position, "this <property> is ignored: it has no <name>")
		}
		return
	case p.property.Name != Trim(p.property.Name): // Hadoop stores it under a name that it never looks up
		p.notef(p.property.Position, "%q is lost: a name attribute must have no spaces round it", p.property.Name)
		return
	case p.property.NoValue && p.strayTag != "":
		p.notef(p.property.Position, "%q sets nothing: it has <%s> but no <value>", p.property.Name, p.strayTag)
	}
	p.Properties = append(p.Properties, p.property)
}

func (p *parser) inUnusedFallback() bool { return p.inFallback && p.missing == nil }

func (p *parser) include(attributes map[string]string) error {
	href, ok := attributes["href"]
	if !ok {
		p.notef(p.at, "this include is ignored: it has no href")
		return nil
	}
	if p.includes++; p.includes > maxIncludes {
		return p.errorf("more than %d includes", maxIncludes)
	}
	path := href
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" {
		path = u.Path + u.Opaque
	} else if strings.Contains(href, "://") {
		return p.errorf("only local files can be included, not URLs")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		p.missing = p.errorf("the included file %q does not exist, and the include has no fallback", path)
		return nil
	}
	if p.inUnusedFallback() {
		p.notef(p.at, "%q is included although the fallback round it is not needed", href)
	}
	err := p.load(path)
	if _, located := errors.AsType[*Error](err); err != nil && !located {
		return p.errorf("%v", err)
	}
	return err
}

func (p *parser) errorf(format string, args ...any) *Error {
	return &Error{p.at, fmt.Sprintf(format, args...)}
}

func (p *parser) notef(at Position, format string, args ...any) {
	if len(p.Notes) < maxNotes {
		p.Notes = append(p.Notes, Note{at, fmt.Sprintf(format, args...)})
	}
}
