package yarncmd

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/explain"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// suggestTimeout is how long a key press waits for the ResourceManager.
const suggestTimeout = time.Second

// A suggester gives the values that an option could take next. On a failure it gives none.
type suggester func(context.Context, *session) []suggestion

type suggestion struct{ word, about string }

// plainWord is what is safe to suggest: bash's script expands each word, and a colon starts the description.
var plainWord = lazy.Compile(`^[\w.-]+$`)

// complete prints what may come next, for the shell to filter. It is not told the word under
// the cursor unless that starts with a dash.
func (c *command) complete(ctx context.Context, cmd *cli.Command) {
	s := newSession(cmd, c)
	defer s.close()
	s.stderr = io.Discard
	words := cmd.Args().Slice()
	if last := len(words) - 1; last >= 0 && strings.HasPrefix(words[last], "-") {
		if o, _ := c.find(words[last]); o == nil {
			c.suggestOptions(s)
			return
		}
	}
	s.line, _ = c.parse(words) // it is not finished, so faults are to be expected
	wanted := s.open
	for i, o := range c.options {
		if wanted == nil && o.operand != "" && s.has(o.name) && len(s.strays) == 0 {
			wanted = &c.options[i]
		}
	}
	if wanted == nil {
		c.suggestOptions(s)
	} else if wanted.suggest != nil && s.loadSettings() == nil {
		ctx, cancel := context.WithTimeout(ctx, suggestTimeout)
		defer cancel()
		s.suggest(wanted.suggest(ctx, s))
	}
}

func (c *command) suggestOptions(s *session) {
	var options []suggestion
	for _, o := range c.options {
		if o.help != "" {
			options = append(options, suggestion{o.spelling(), o.help})
		}
	}
	s.suggest(options)
}

func (s *session) suggest(suggestions []suggestion) {
	for _, next := range suggestions {
		if plainWord.MatchString(next.word) {
			s.print(strings.TrimSuffix(next.word+":"+explain.Inert(next.about), ":") + "\n")
		}
	}
	_ = s.out.Flush() // the shell has gone
}

func suggestWords(words ...string) suggester {
	return func(context.Context, *session) (suggestions []suggestion) {
		for _, word := range words {
			suggestions = append(suggestions, suggestion{word: word})
		}
		return suggestions
	}
}
