package cli

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"
)

func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// quoteIfUnclear quotes text that is empty, has spaces at an end, or would not print as itself.
func quoteIfUnclear(text string) string {
	quoted := strconv.Quote(text)
	if text == "" || text != strings.TrimSpace(text) || quoted != `"`+text+`"` {
		return quoted
	}
	return text
}

// columns is the width of the terminal that w is, or else 0.
func columns(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}
