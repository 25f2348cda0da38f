package xmlconf

import (
	"encoding/xml"
	"fmt"
	"strings"
	"unicode/utf8"
)

type propertyElement struct {
	// Only as an attribute does an empty value set its key.
	EmptyValue *string `xml:"value,attr"`
	Name       string  `xml:"name"`
	Value      string  `xml:"value,omitempty"`
	Final      bool    `xml:"final,omitempty"`
}

// Marshal returns a file that opens with the comment, and from which Hadoop
// and ReadFile get exactly these properties.
func Marshal(comment string, properties []Property) ([]byte, error) {
	root := struct {
		XMLName    xml.Name          `xml:"configuration"`
		Comment    string            `xml:",comment"`
		Properties []propertyElement `xml:"property"`
	}{Comment: " " + comment + " "}
	for _, p := range properties {
		if p.Name == "" || p.Name != Trim(p.Name) {
			return nil, fmt.Errorf("the key %q is empty or has spaces round it", p.Name)
		}
		if !fitsXML(p.Name) || !fitsXML(p.Value) {
			return nil, fmt.Errorf("%q holds a character that XML cannot carry", p.Name)
		}
		element := propertyElement{Name: p.Name, Value: p.Value, Final: p.Final}
		if p.Value == "" && !p.NoValue {
			element.EmptyValue = new("")
		}
		root.Properties = append(root.Properties, element)
	}
	body, err := xml.MarshalIndent(root, "", "  ")
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "%s%s\n", xml.Header, body), nil
}

// fitsXML reports whether the encoder can write text without replacing any of it.
func fitsXML(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}
