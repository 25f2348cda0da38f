package doctor

import (
	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/explain"
)

func fromConfig(code config.Code, meaning string) explain.Code {
	return explain.Define(explain.Code(code), meaning)
}

// usualFix is for the problems that bring no fix of their own.
var usualFix = map[explain.Code]string{
	fromConfig(config.Unreadable, "A file or the directory cannot be read, or is not well formed."):                   "Mend the file, or name the right directory.",
	fromConfig(config.BadValue, "A value is malformed, out of range or at odds with another."):                        "Correct the value, or remove it to get the default.",
	fromConfig(config.Unsupported, "A setting asks for something that Bobbin lacks."):                                 "Remove the key, if the site can do without it.",
	fromConfig(config.NeedsRoot, "The node will start with these settings only as root."):                             "Run the node as root.",
	fromConfig(config.UntrustedNetwork, "An address is beyond loopback, and the site has not said it trusts that."):   "Use a loopback address.",
	fromConfig(config.Exposed, "The daemons listen beyond loopback, without authentication."):                         "Let only trusted machines reach the daemons' ports.",
	fromConfig(config.UnknownKey, "Nothing reads a key or an element. It may be misspelt."):                           "Correct the name, or remove it.",
	fromConfig(config.NoEffect, "A setting does not do what it asks for, here or at all."):                            "Remove it, or change what keeps it from applying.",
	fromConfig(config.Overridden, "A property sets nothing, or replaces one in the same file."):                       "Keep one property for the key, with the value that is meant.",
	fromConfig(config.Doubtful, "A value or a line is accepted, but probably does not mean what its author thought."): "Change it, unless that is what is meant.",
	fromConfig(config.NoFiles, "The directory holds no file that a daemon reads, so their defaults apply."):           "Name the directory that holds yarn-site.xml, unless the defaults are wanted.",
	fromConfig(config.NotShown, "There are more findings of one kind than are listed."):                               "Mend those that are listed, and check again.",
}

// useImplied is what a finding about a key says of its use, which its name alone does not.
var useImplied = map[explain.Code]config.Use{
	explain.Code(config.Unsupported): config.Refused,
	explain.Code(config.UnknownKey):  config.Unknown,
	explain.Code(config.NoEffect):    config.Ignored,
}

// milder has the problems that matter less here than to a daemon.
var milder = map[config.Code]explain.Severity{
	config.NeedsRoot: explain.Warning, // whoever asks is seldom the node's user
	config.NoFiles:   explain.Note,
}
