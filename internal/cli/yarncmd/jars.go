package yarncmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/install"
)

// jarCommands are those of bin/yarn that are about Hadoop's jars, which the environment has to name.
func jarCommands() []*cli.Command {
	command := func(name, arguments, summary string, run func(*cli.Command, install.Classpath, []string) error) *cli.Command {
		return &cli.Command{
			Name: name, ArgsUsage: arguments, Usage: summary, Category: category, SkipFlagParsing: true, HideHelp: true,
			Action: func(_ context.Context, cmd *cli.Command) error {
				args, confDir := cmd.Args().Slice(), cmp.Or(os.Getenv("YARN_CONF_DIR"), os.Getenv("HADOOP_CONF_DIR"))
				if len(args) >= 2 && args[0] == "--conf" {
					args, confDir = args[2:], args[1]
				}
				if len(args) > 0 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
					_, err := fmt.Fprintf(cmd.Root().Writer, "Usage: %s [--conf DIR] %s\n\nTo %s, it needs HADOOP_HOME or HADOOP_CLASSPATH.\n", cmd.FullName(), arguments, summary)
					return err
				}
				classpath, err := adoptSettings(confDir)
				if err != nil {
					return fmt.Errorf("`yarn %s` needs Hadoop's jars, but %w", name, err)
				}
				return run(cmd, classpath, args)
			},
		}
	}
	return []*cli.Command{
		command("classpath", "[--glob | --jar PATH]", "print the classpath of Hadoop's clients", printClasspath),
		command("jar", "JAR [CLASS] [ARGUMENT...]", "run a jar with Hadoop's classes", func(_ *cli.Command, classpath install.Classpath, args []string) error {
			return becomeJava(classpath, "org.apache.hadoop.util.RunJar", args)
		}),
	}
}

// adoptSettings returns the classpath that starts with their directory.
func adoptSettings(confDir string) (install.Classpath, error) {
	classpath, err := install.Find()
	if home := os.Getenv("HADOOP_HOME"); confDir == "" && home != "" {
		confDir = filepath.Join(home, "etc", "hadoop")
	}
	if err != nil || confDir == "" {
		return classpath, err
	}
	if confDir, err = filepath.Abs(confDir); err != nil {
		return nil, err
	}
	// Programs that look for the settings themselves must find the same ones.
	return classpath.After(confDir), errors.Join(os.Setenv("HADOOP_CONF_DIR", confDir), os.Unsetenv("YARN_CONF_DIR"))
}

func printClasspath(cmd *cli.Command, classpath install.Classpath, args []string) error {
	if slices.Equal(args, []string{"--glob"}) {
		classpath = classpath.Expanded()
	} else if len(args) > 0 {
		return becomeJava(classpath, "org.apache.hadoop.util.Classpath", args)
	}
	_, err := fmt.Fprintln(cmd.Root().Writer, classpath)
	return err
}

// becomeJava replaces this process, as Hadoop's script does its shell, so that signals and the status need no relay.
func becomeJava(classpath install.Classpath, mainClass string, args []string) error {
	home, err := install.JavaHome()
	if err != nil {
		return err
	}
	line := []string{filepath.Join(home, "bin", "java")}
	if hadoop := os.Getenv("HADOOP_HOME"); hadoop != "" {
		line = append(line, "-Djava.library.path="+filepath.Join(hadoop, "lib", "native"))
	}
	for _, kind := range []string{"OPTS", "CLIENT_OPTS"} {
		line = append(line, strings.Fields(cmp.Or(os.Getenv("YARN_"+kind), os.Getenv("HADOOP_"+kind)))...)
	}
	if err := os.Setenv("CLASSPATH", classpath.String()); err != nil {
		return err
	}
	return fmt.Errorf("running %s: %w", line[0], syscall.Exec(line[0], slices.Concat(line, []string{mainClass}, args), os.Environ()))
}
